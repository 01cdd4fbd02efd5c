"""Builds the IMAP and SMTP logins from an inbox's settings and its encrypted secrets.

`typed` holds secrets from an unsaved admin form, which are used in place of the stored ones. Pass it, even
if it is empty, whenever the inbox has settings that are not saved. A refresh token in it is replaced if the
OAuth server issues a new one.
"""

from inboxes import imap, smtp
from inboxes.models import Inbox
from inboxes.sync import access_tokens
from integrations import vault
from integrations.lib.db import release

TEST_SECONDS = 11


def login_for(inbox: Inbox, typed: dict[str, str] | None = None) -> imap.Login:
    """Return the inbox's IMAP login, fetching an OAuth access token if it needs one."""
    return imap_login(inbox, *_password_or_token(inbox, typed, to_send=False))


def imap_login(inbox: Inbox, password: str, access_token: str) -> imap.Login:
    starttls = inbox.security == Inbox.Security.STARTTLS
    return imap.Login(
        inbox.host, inbox.port or 993, starttls, inbox.username, inbox.folder, password, access_token
    )


def smtp_login_for(inbox: Inbox, typed: dict[str, str] | None = None) -> smtp.Login:
    """Return the inbox's SMTP login, which has the same user name and secret as its IMAP login."""
    if not inbox.smtp_host:
        raise smtp.SmtpError("This inbox has no SMTP host.")
    return smtp_login(inbox, *_password_or_token(inbox, typed, to_send=True))


def smtp_login(inbox: Inbox, password: str, access_token: str) -> smtp.Login:
    starttls = inbox.smtp_security == Inbox.Security.STARTTLS
    port = inbox.smtp_port or (587 if starttls else 465)
    return smtp.Login(inbox.smtp_host, port, starttls, inbox.username, password, access_token)


def _password_or_token(inbox: Inbox, typed: dict[str, str] | None, *, to_send: bool) -> tuple[str, str]:
    password, access_token = "", ""
    if not inbox.uses_oauth:
        password = (typed or {}).get("password") or vault.read(inbox.password)
    elif typed is None:
        access_token = access_tokens.access_token(inbox, to_send=to_send)
    else:
        access_token = access_tokens.token_for_test(inbox, typed, to_send=to_send)
    release()
    return password, access_token


def check_smtp(inbox: Inbox, typed: dict[str, str]) -> None:
    """Log in to the SMTP service and send nothing. Raises UserFacingError. The inbox need not be saved."""
    smtp.log_in(smtp_login_for(inbox, typed), TEST_SECONDS).log_out()
