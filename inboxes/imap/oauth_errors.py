"""Why an OAuth server gave no access token, and what to do about it."""

from inboxes.imap.errors import GrantEnded, MailboxError, Throttled
from integrations import network
from integrations.lib.text import one_line

_AUTHORISE_AGAIN = "Authorise the app again, and enter the new refresh token."
# For an inbox with an OAuth app, where nobody enters a token.
SIGN_IN_AGAIN = "The mailbox's user must sign in again."
_CHECK_CLIENT = "Check the client id, the client secret and the tenant."
_TRY_AGAIN = "Mailward tries again later."

# Microsoft's `error_codes` (its AADSTS numbers) tell apart causes that share one `error`.
_MICROSOFT_CODES = {
    (65001,): "The app lacks consent. Have the user or an admin grant it the IMAP permission.",
    (50074, 50076, 50078, 50079): (
        f"The user must sign in with a second factor (multi-factor authentication). {_AUTHORISE_AGAIN}"
    ),
    (53000, 53001, 53003): "A Conditional Access policy blocks the app. Ask the tenant's admin to allow it.",
    (70008, 70043, 700082): f"The refresh token has expired. {_AUTHORISE_AGAIN}",
    (50173,): f"The grant was revoked, as happens when the user's password changes. {_AUTHORISE_AGAIN}",
    (50055,): f"The user's password has expired, and must be changed first. {_AUTHORISE_AGAIN}",
    (50034, 50053, 50057): "The user's account is locked, disabled or deleted. Ask the tenant's admin.",
    (7000215,): "The client secret is wrong. Enter the secret's value, not its id.",
    (7000222,): "The client secret has expired. Create a new one in Microsoft Entra, and enter it.",
    (700016,): "The tenant has no app with this client id. Check the client id and the tenant.",
    (7000112,): "The app is disabled. Ask the tenant's admin to enable it.",
    (90002, 900023): "The tenant was not found. Check the OAuth tenant.",
    (50194,): "The app belongs to a single tenant. Enter that as the OAuth tenant.",
}

# The `error` values of RFC 6749, and those that Google and Microsoft add.
_ERRORS = {
    "invalid_grant": (
        f"The refresh token has expired or was revoked. {_AUTHORISE_AGAIN} "
        "Google ends the tokens of an app in Testing after 7 days."
    ),
    "invalid_client": _CHECK_CLIENT,
    "unauthorized_client": (
        "This client may not use this grant. Check that the refresh token was issued to this client id."
    ),
    "invalid_scope": f"The grant does not include IMAP access. {_AUTHORISE_AGAIN}",
    "interaction_required": f"The user must sign in again. {_AUTHORISE_AGAIN}",
    "consent_required": f"The app lacks consent. {_AUTHORISE_AGAIN}",
    "access_denied": "The account is restricted, or may not use this app. Ask its admin.",
    "admin_policy_enforced": "A Google Workspace policy blocks the app. Ask the admin to trust it.",
    "deleted_client": "The OAuth client was deleted. Restore it in Google Cloud, or create a new one.",
    "disabled_client": "The OAuth client is disabled. Enable it in Google Cloud, or create a new one.",
    "invalid_rapt": f"Google Workspace's session policy makes the user sign in again. {_AUTHORISE_AGAIN}",
}


def token_error(response: network.Response, *, from_sign_in: bool = False) -> MailboxError:
    """Turn a failed token request into an error with advice.

    Only the response's codes are shown, because its description may quote the secrets that we sent.
    """
    if response.status == 429:
        return Throttled(
            "The OAuth server is throttling this app. Mailward waits and then tries again.",
            retry_after=response.retry_after or 0,
        )
    answer = response.json
    error = one_line(answer.get("error"), 40) or f"HTTP {response.status}"
    if response.status not in (400, 401, 403) or error in ("temporarily_unavailable", "server_error"):
        return MailboxError(f"The OAuth server gave no token ({error}). {_TRY_AGAIN}")

    listed = answer.get("error_codes")
    codes = [code for code in listed if isinstance(code, int)][:3] if isinstance(listed, list) else []
    label = ", ".join([error, *(f"AADSTS{code}" for code in codes)])
    advice = _advice(error, one_line(answer.get("error_subtype")), codes)
    text = f"The OAuth server gave no token ({label}). {advice}"
    # Microsoft answers 65001 once the user or their admin has withdrawn the app's permissions.
    if from_sign_in and 65001 in codes:
        return GrantEnded(f"{text} {SIGN_IN_AGAIN}")
    if from_sign_in and _AUTHORISE_AGAIN in advice:
        return GrantEnded(text.replace(_AUTHORISE_AGAIN, SIGN_IN_AGAIN))
    return MailboxError(text, refused=True)


def code_error(response: network.Response) -> MailboxError:
    """Like `token_error`, for the request that ends a sign-in. There is no refresh token to blame yet."""
    error = token_error(response, from_sign_in=True)
    if isinstance(error, GrantEnded):
        label = one_line(response.json.get("error"), 40)
        return MailboxError(f"The OAuth server did not accept this sign-in ({label}). Try again.")
    return error


def lacks_scope(response: network.Response) -> bool:
    """Whether the request failed because it asked for a scope that the user has not consented to."""
    codes = response.json.get("error_codes")
    # 70000 is how Microsoft says it for a personal account.
    listed = isinstance(codes, list) and any(code in (65001, 70000) for code in codes)
    return listed or response.json.get("error") in ("invalid_scope", "consent_required")


def _advice(error: str, subtype: str, codes: list[int]) -> str:
    for known, advice in _MICROSOFT_CODES.items():
        if any(code in known for code in codes):
            return advice
    return _ERRORS.get(subtype) or _ERRORS.get(error, _CHECK_CLIENT)
