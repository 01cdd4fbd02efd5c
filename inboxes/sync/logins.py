"""Builds an IMAP login from an inbox's settings and its encrypted secrets."""

from collections.abc import Mapping

from django.db import transaction

from inboxes import imap
from inboxes.imap import oauth
from inboxes.models import Inbox
from integrations import vault
from integrations.lib.db import release
from integrations.models import Secret

TEST_SECONDS = 11


def login_for(inbox: Inbox, typed: Mapping[str, str] | None = None) -> imap.Login:
    """Return the inbox's login, fetching an OAuth access token if it needs one.

    `typed` holds secrets from an unsaved admin form, which are used in place of the stored ones.
    """
    typed = typed or {}

    def secret(name: str) -> str:
        return typed.get(name) or vault.read(getattr(inbox, name))

    password, access_token = "", ""
    if inbox.oauth_provider:
        grant = oauth.Grant(
            inbox.oauth_provider,
            inbox.oauth_client_id,
            secret("oauth_client_secret"),
            secret("oauth_refresh_token"),
            inbox.oauth_tenant,
            inbox.oauth_token_url,
        )
        release()
        access_token, refresh_token = oauth.tokens(grant)
        if refresh_token != grant.refresh_token and not typed.get("oauth_refresh_token"):
            _save_refresh_token(inbox, refresh_token)
    else:
        password = secret("password")
    release()
    starttls = inbox.security == Inbox.Security.STARTTLS
    return imap.Login(
        inbox.host, inbox.port or 993, starttls, inbox.username, inbox.folder, password, access_token
    )


@transaction.atomic
def _save_refresh_token(inbox: Inbox, refresh_token: str) -> None:
    """Store a rotated token, unless someone has entered another in the meantime."""
    used = inbox.oauth_refresh_token
    if used is None:
        return
    current = Secret.objects.select_for_update().filter(pk=used.pk, version=used.version).first()
    if current is not None:
        inbox.oauth_refresh_token = current
        vault.write(inbox, "oauth_refresh_token", refresh_token)


def count_messages(inbox: Inbox, typed: Mapping[str, str]) -> int:
    """Log in and count the folder's mails, for the admin's connection test. The inbox need not be saved."""
    with imap.open_folder(login_for(inbox, typed), TEST_SECONDS) as folder:
        return folder.count
