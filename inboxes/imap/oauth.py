"""Access tokens for XOAUTH2, from Google and Microsoft."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from inboxes.imap.errors import MailboxError
from inboxes.imap.oauth_errors import lacks_scope, token_error
from integrations import network
from integrations.lib.text import one_line

TIMEOUT_SECONDS = 8
# How long a token is taken to last if the server does not say, and at most.
_UNSTATED_SECONDS, _LONGEST_SECONDS = 300, 3600
_SMTP_SCOPE = "https://outlook.office.com/SMTP.Send"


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


def tokens(grant: Grant, *, with_smtp: bool = False) -> Tokens:
    """Fetch an access token. Ask `with_smtp` only where the inbox sends: a grant may lack that scope."""
    url, form = _request_for(grant)
    # Google's one scope covers SMTP, and an app that logs in as itself gets all that it was granted.
    needs_scope = grant.provider == "microsoft" and bool(grant.refresh_token)
    if needs_scope and with_smtp:
        form["scope"] += f" {_SMTP_SCOPE}"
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
        refresh = one_line(answer.get("refresh_token"), 50_000) or grant.refresh_token
        return Tokens(access, refresh, _lifetime(answer.get("expires_in")), with_smtp or not needs_scope)
    if needs_scope and with_smtp and lacks_scope(response):
        raise SmtpNotGranted(
            "The OAuth grant does not allow sending. Give the app the permission SMTP.Send, "
            "authorise it again, and enter the new refresh token.",
            refused=True,
        )
    raise token_error(response)


def _lifetime(stated: object) -> float:
    text = str(stated)
    return min(int(text), _LONGEST_SECONDS) if re.fullmatch(r"[0-9]{1,9}", text) else _UNSTATED_SECONDS
