"""Gives polling, IDLE and SMTP one OAuth access token for a mailbox.

A token server may replace the refresh token at each use, and then refuse the old one. Only one process at
a time may therefore fetch a token, with the newest refresh token, and the others use the one that it stores.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from inboxes.imap import oauth
from inboxes.imap.errors import GrantEnded, MailboxError
from inboxes.models import AccessToken, Inbox
from integrations import vault
from integrations.lib.db import release
from integrations.models import Secret
from integrations.vault.encryption import decrypt, encrypt

# Long enough for the two requests that `_fetch` may make.
REFRESH_LEASE = timedelta(seconds=2 * oauth.TIMEOUT_SECONDS + 4)
# A token is replaced this long before it expires, or after half its life if that is shorter.
RENEW_EARLY_SECONDS = 300
_WAIT_SECONDS = 0.1
NOT_CONNECTED = "Nobody has signed in to this mailbox with these settings yet. Sign in to connect it."


def access_token(inbox: Inbox, *, to_send: bool = False) -> str:
    """Return an access token for a saved inbox, fetching one if needed. Raises MailboxError."""
    if not _is_shared(inbox):
        return _fetch(inbox, _grant(inbox), to_send=to_send).access_token
    if token := _stored_token(_reloaded(inbox), to_send=to_send):
        return token
    with _refresh_lease(inbox):
        current = _reloaded(inbox)
        if token := _stored_token(current, to_send=to_send):
            return token  # Another process has fetched it while we waited.
        grant = _grant(current)
        tokens = _fetch(current, grant, to_send=to_send)
        usable_for = max(tokens.expires_in - RENEW_EARLY_SECONDS, tokens.expires_in / 2)
        AccessToken.objects.filter(pk=inbox.pk).update(
            sealed=encrypt(tokens.access_token.encode()),
            fingerprint=_fingerprint(current, replace(grant, refresh_token=tokens.refresh_token)),
            may_send=tokens.may_send,
            good_until=timezone.now() + timedelta(seconds=usable_for),
        )
    return tokens.access_token


def token_for_test(inbox: Inbox, typed: dict[str, str], *, to_send: bool = False) -> str:
    """Fetch a token with the settings and `typed` secrets of an unsaved form. Nobody else gets it.

    If the server replaces a typed refresh token, the new one takes its place in `typed`.
    """
    if typed.get("oauth_refresh_token") or inbox.pk is None:
        grant = _grant(inbox, typed)
        release()
        tokens = oauth.tokens(grant, with_smtp=to_send)
        if typed.get("oauth_refresh_token"):
            typed["oauth_refresh_token"] = tokens.refresh_token
        return tokens.access_token
    with _refresh_lease(inbox):
        if used := inbox.oauth_refresh_token:
            # It may have been rotated meanwhile. The page's settings may differ from the stored ones.
            stored = Inbox.objects.select_related("oauth_refresh_token").filter(pk=inbox.pk).first()
            if stored and _destinations(stored) == _destinations(inbox):
                inbox.oauth_refresh_token = stored.oauth_refresh_token or used
            elif inbox.is_dropped_when_redirected("oauth_refresh_token"):
                raise MailboxError(NOT_CONNECTED)  # Its access tokens must not go to another server.
        return _fetch(inbox, _grant(inbox, typed), to_send=to_send).access_token


def forget(inbox: Inbox) -> None:
    """Stop using the stored token, because a server has refused it."""
    AccessToken.objects.filter(pk=inbox.pk).update(sealed=None)


def ended_grant(inbox: Inbox) -> str:
    """After a server has refused the stored token, ask whether the whole grant has ended, and return why."""
    if inbox.oauth_app_id is None or not _is_shared(inbox):
        return ""
    forget(inbox)
    try:
        access_token(inbox)
    except GrantEnded as error:
        return str(error)
    except (MailboxError, vault.VaultLocked):
        pass  # The refusal itself is reported.
    return ""


def _is_shared(inbox: Inbox) -> bool:
    """Whether anything but its polls, which never overlap, logs in to the mailbox."""
    return bool(inbox.smtp_host) or inbox.idle or inbox.follows_people


def _grant(inbox: Inbox, typed: Mapping[str, str] | None = None) -> oauth.Grant:
    def secret(name: str) -> str:
        return (typed or {}).get(name) or vault.read(getattr(inbox, name))

    if app := inbox.oauth_app:
        if not app.active:
            raise MailboxError(f"The OAuth app {app} is switched off.")
        refresh_token = secret("oauth_refresh_token")
        if not refresh_token:
            # The app must never log in as itself, which could open every mailbox of its tenant.
            raise MailboxError(NOT_CONNECTED, refused=True)
        client_secret = vault.read(app.client_secret)
        return oauth.Grant(
            app.provider,
            app.client_id,
            client_secret,
            refresh_token,
            app.tenant,
            app.token_url,
            from_sign_in=True,
        )
    return oauth.Grant(
        inbox.oauth_provider,
        inbox.oauth_client_id,
        secret("oauth_client_secret"),
        secret("oauth_refresh_token"),
        inbox.oauth_tenant,
        inbox.oauth_token_url,
    )


def _destinations(inbox: Inbox) -> list[object]:
    names = (*Inbox.SECRETS["oauth_refresh_token"].destinations, "username", "oauth_tenant")
    return [getattr(inbox, name) for name in names]


def _reloaded(inbox: Inbox) -> Inbox:
    """Read the inbox with its newest secrets. They must not go to a server that the caller still has."""
    rows = Inbox.objects.select_related(
        "oauth_client_secret", "oauth_refresh_token", "oauth_app__client_secret"
    )
    current = rows.filter(pk=inbox.pk).first()
    if current is None or _destinations(current) != _destinations(inbox):
        raise MailboxError("The inbox was changed or deleted just now.")
    return current


def _fingerprint(inbox: Inbox, grant: oauth.Grant) -> str:
    return vault.digest(repr([*astuple(grant), *_destinations(inbox)]))


def _stored_token(inbox: Inbox, *, to_send: bool) -> str:
    if inbox.last_error and not to_send:
        return ""  # The last poll may have failed because this token was revoked.
    usable = AccessToken.objects.filter(good_until__gt=timezone.now())
    row = usable.filter(pk=inbox.pk, fingerprint=_fingerprint(inbox, _grant(inbox))).first()
    if row and row.sealed and (row.may_send or not to_send):
        with suppress(vault.VaultLocked):
            return decrypt(row.sealed).decode()
    return ""


@contextmanager
def _refresh_lease(inbox: Inbox) -> Iterator[None]:
    """Wait until no other process is fetching a token. No transaction stays open meanwhile."""
    with suppress(IntegrityError):  # The inbox has just been deleted.
        AccessToken.objects.get_or_create(inbox_id=inbox.pk)
    row, give_up_at = AccessToken.objects.filter(pk=inbox.pk), time.monotonic() + REFRESH_LEASE.seconds + 1
    while True:
        now = timezone.now()
        free = row.filter(Q(refreshing_until=None) | Q(refreshing_until__lt=now))
        if free.update(refreshing_until=now + REFRESH_LEASE) or not row.exists():
            break
        if time.monotonic() > give_up_at:
            raise MailboxError("No OAuth token could be fetched. The OAuth server is slow to answer.")
        release()
        time.sleep(_WAIT_SECONDS)
    try:
        yield
    finally:
        row.filter(refreshing_until=now + REFRESH_LEASE).update(refreshing_until=None)


def _fetch(inbox: Inbox, grant: oauth.Grant, *, to_send: bool) -> oauth.Tokens:
    """Fetch a token, and store the refresh token if it was replaced."""
    release()
    try:
        tokens = _request_tokens(inbox, grant, to_send=to_send)
    except GrantEnded:
        if used := inbox.oauth_refresh_token:
            # Unless someone has signed in again meanwhile.
            same_grant = Secret.objects.filter(pk=used.pk, version=used.version)
            Inbox.objects.filter(pk=inbox.pk, oauth_refresh_token__in=same_grant).update(sign_in_again=True)
        raise
    if tokens.refresh_token != grant.refresh_token:
        _save_refresh_token(inbox, tokens.refresh_token)
    if inbox.sign_in_again:
        Inbox.objects.filter(pk=inbox.pk).update(sign_in_again=False)
    return tokens


def _request_tokens(inbox: Inbox, grant: oauth.Grant, *, to_send: bool) -> oauth.Tokens:
    try:
        return oauth.tokens(grant, with_smtp=bool(inbox.smtp_host))
    except oauth.SmtpNotGranted:
        if to_send:
            raise
        return oauth.tokens(grant, with_smtp=False)  # Reading must go on although sending cannot.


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
