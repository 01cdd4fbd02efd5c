"""Opens an inbox's secrets for a login."""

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
    """`typed` holds secrets from a form, which stand in for the stored ones."""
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
            _keep(inbox, refresh_token)
    else:
        password = secret("password")
    release()
    starttls = inbox.security == Inbox.Security.STARTTLS
    return imap.Login(
        inbox.host, inbox.port or 993, starttls, inbox.username, inbox.folder, password, access_token
    )


@transaction.atomic
def _keep(inbox: Inbox, refresh_token: str) -> None:
    """Store a rotated token, unless someone has entered another in the meantime."""
    used = inbox.oauth_refresh_token
    for current in (
        Secret.objects.select_for_update().filter(pk=used.pk, version=used.version) if used else ()
    ):
        inbox.oauth_refresh_token = current
        vault.write(inbox, "oauth_refresh_token", refresh_token)


def count_messages(inbox: Inbox, typed: Mapping[str, str]) -> int:
    """Test connection. The inbox need not be saved."""
    with imap.open_folder(login_for(inbox, typed), TEST_SECONDS) as folder:
        return folder.count
