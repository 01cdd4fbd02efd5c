"""Access tokens for XOAUTH2, from Google and Microsoft."""

from dataclasses import dataclass
from urllib.parse import urlencode

from inboxes.imap.errors import MailboxError
from inboxes.imap.oauth_errors import token_error
from integrations import network
from integrations.lib.text import one_line

TIMEOUT_SECONDS = 8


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


def _request_for(grant: Grant) -> tuple[str, dict[str, str]]:
    form = {
        "grant_type": "refresh_token" if grant.refresh_token else "client_credentials",
        "client_id": grant.client_id,
        "client_secret": grant.client_secret,
        "refresh_token": grant.refresh_token,
    }
    if grant.provider == "google":
        return "https://oauth2.googleapis.com/token", form
    as_user = "https://outlook.office.com/IMAP.AccessAsUser.All offline_access"
    form["scope"] = as_user if grant.refresh_token else "https://outlook.office365.com/.default"
    return f"https://login.microsoftonline.com/{grant.tenant or 'common'}/oauth2/v2.0/token", form


def tokens(grant: Grant) -> tuple[str, str]:
    """Fetch an access token. Return it with the refresh token to use from now on, which may be new."""
    url, form = _request_for(grant)
    if not (grant.refresh_token or grant.tenant or grant.token_url):
        raise MailboxError("Without a refresh token, the app logs in as itself and needs its OAuth tenant.")
    try:
        response = network.request(
            "POST",
            grant.token_url or url,
            headers={"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"},
            body=urlencode({name: value for name, value in form.items() if value}).encode(),
            seconds=TIMEOUT_SECONDS,
            max_bytes=1 << 18,
            public_only=False,  # Only an admin can set the token URL.
        )
    except network.Unreachable as error:
        raise MailboxError(f"No OAuth token could be fetched. {error}") from None
    answer = response.json
    if response.ok and (access := one_line(answer.get("access_token"), 50_000)):
        return access, one_line(answer.get("refresh_token"), 50_000) or grant.refresh_token
    raise token_error(response)
