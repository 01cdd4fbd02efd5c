"""Access tokens for XOAUTH2, from Google and Microsoft."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from inboxes.imap.errors import MailboxError
from inboxes.imap.oauth_errors import SIGN_IN_AGAIN, code_error, lacks_scope, token_error
from integrations import network
from integrations.lib.text import one_line

TIMEOUT_SECONDS = 8
# How long a token is taken to last if the server does not say, and at most.
_UNSTATED_SECONDS, _LONGEST_SECONDS = 300, 3600
_SMTP_SCOPE = "https://outlook.office.com/SMTP.Send"
_IMAP_SCOPES = "https://outlook.office.com/IMAP.AccessAsUser.All offline_access"
# What a sign-in asks for: IMAP and SMTP, which are one scope at Google.
CONSENT_SCOPES = {"google": "https://mail.google.com/", "microsoft": f"{_IMAP_SCOPES} {_SMTP_SCOPE}"}


@dataclass(frozen=True, repr=False)
class Grant:
    """The OAuth credentials of a mailbox. It has no repr, so that no secret gets into a log."""

    provider: str
    client_id: str
    client_secret: str
    # Without a refresh token, the app logs in as itself (the client credentials grant).
    refresh_token: str
    tenant: str = ""
    token_url: str = ""
    # True if a sign-in through an OAuth app gave the refresh token. An error then advises another.
    from_sign_in: bool = False


@dataclass(frozen=True, repr=False)
class Tokens:
    access_token: str
    # The refresh token to use from now on, which may be new.
    refresh_token: str
    expires_in: float
    # False if the access token is good for IMAP only.
    may_send: bool


class SmtpNotGranted(MailboxError):
    """Microsoft gave no token with the scope for SMTP. It may still give one without."""


def authorize_url(provider: str, tenant: str) -> str:
    if provider == "google":
        return "https://accounts.google.com/o/oauth2/v2/auth"
    return f"https://login.microsoftonline.com/{tenant or 'common'}/oauth2/v2.0/authorize"


def token_url(provider: str, tenant: str) -> str:
    if provider == "google":
        return "https://oauth2.googleapis.com/token"
    return f"https://login.microsoftonline.com/{tenant or 'common'}/oauth2/v2.0/token"


def _form_for(grant: Grant) -> dict[str, str]:
    form = {
        "grant_type": "refresh_token" if grant.refresh_token else "client_credentials",
        "client_id": grant.client_id,
        "client_secret": grant.client_secret,
        "refresh_token": grant.refresh_token,
    }
    if grant.provider != "google":
        form["scope"] = _IMAP_SCOPES if grant.refresh_token else "https://outlook.office365.com/.default"
    return form


def tokens(grant: Grant, *, with_smtp: bool = False) -> Tokens:
    """Fetch an access token. Ask `with_smtp` only where the inbox sends: a grant may lack that scope."""
    form = _form_for(grant)
    # Google's one scope covers SMTP, and an app that logs in as itself gets all that it was granted.
    needs_scope = grant.provider == "microsoft" and bool(grant.refresh_token)
    if needs_scope and with_smtp:
        form["scope"] += f" {_SMTP_SCOPE}"
    if not (grant.refresh_token or grant.tenant or grant.token_url):
        raise MailboxError("Without a refresh token, the app logs in as itself and needs its OAuth tenant.")
    body = urlencode({name: value for name, value in form.items() if value})
    response = _post(grant.token_url or token_url(grant.provider, grant.tenant), body)
    answer = response.json
    if response.ok and (access := one_line(answer.get("access_token"), 50_000)):
        refresh = one_line(answer.get("refresh_token"), 50_000) or grant.refresh_token
        return Tokens(access, refresh, _lifetime(answer.get("expires_in")), with_smtp or not needs_scope)
    if needs_scope and with_smtp and lacks_scope(response):
        advice = "Give the app the permission SMTP.Send, authorise it again, and enter the new refresh token."
        if grant.from_sign_in:
            advice = SIGN_IN_AGAIN
        raise SmtpNotGranted(f"The OAuth grant does not allow sending. {advice}", refused=True)
    raise token_error(response, from_sign_in=grant.from_sign_in)


def exchange_code(url: str, body: str) -> Tokens:
    """Send the token request that ends a sign-in, and return the first tokens of the new grant."""
    response = _post(url, body)
    answer = response.json
    access, refresh = (one_line(answer.get(name), 50_000) for name in ("access_token", "refresh_token"))
    if not (response.ok and access):
        raise code_error(response)
    if not refresh:
        raise MailboxError("The OAuth server gave no refresh token. The app must be allowed offline access.")
    return Tokens(access, refresh, _lifetime(answer.get("expires_in")), may_send=True)


def _post(url: str, body: str) -> network.Response:
    try:
        return network.request(
            "POST",
            url,
            headers={"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"},
            body=body.encode(),
            seconds=TIMEOUT_SECONDS,
            max_bytes=1 << 18,
            public_only=False,  # Only an admin can set the token URL.
        )
    except network.Unreachable as error:
        raise MailboxError(f"No OAuth token could be fetched. {error}") from None


def _lifetime(stated: object) -> float:
    text = str(stated)
    return min(int(text), _LONGEST_SECONDS) if re.fullmatch(r"[0-9]{1,9}", text) else _UNSTATED_SECONDS
