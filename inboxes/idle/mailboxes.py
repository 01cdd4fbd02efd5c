"""Reads, in one query, which mailboxes should have an IDLE connection and how each stands."""

import hashlib
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from inboxes.models import Cursor, IdleConnection, Inbox
from inboxes.sync import polls

# A change to any of these reopens the connection. The refresh token's version is left out, because
# Microsoft replaces that token whenever it is used.
_LOGIN_SETTINGS = (
    *("host", "port", "security", "username", "folder", "password_id", "password__version"),
    *("oauth_provider", "oauth_tenant", "oauth_client_id", "oauth_token_url"),
    *("oauth_client_secret_id", "oauth_client_secret__version", "oauth_refresh_token_id"),
)
_CONNECTION_FIELDS = ("holder", "due_at", "settings_digest", "state", "since", "failures", "error")
# The wait after a refused login, if a poll has shown since then that the login works.
PAUSE_AFTER_PROVEN_LOGIN = timedelta(minutes=1)


@dataclass(frozen=True)
class Mailbox:
    id: int
    name: str
    server: tuple[str, int | None]
    settings_digest: str
    follows_people: bool
    last_polled_at: datetime | None
    # How many polls in a row have failed.
    failed_polls: int
    # As it was stored when the mailbox was read.
    connection: IdleConnection

    @property
    def settings_changed(self) -> bool:
        return self.settings_digest != self.connection.settings_digest

    def is_due(self, now: datetime) -> bool:
        """Whether a worker should open the connection now."""
        row = self.connection
        # Polls have their own backoff. More logins beside theirs could get the account locked.
        if self.failed_polls:
            return False
        if row.due_at <= now:
            return True
        if row.holder is not None:
            return False
        if row.state == IdleConnection.State.REFUSED and (self.last_polled_at or row.since) > row.since:
            return self.settings_changed or row.since + PAUSE_AFTER_PROVEN_LOGIN <= now
        return self.settings_changed

    def is_held_by(self, holder: uuid.UUID) -> bool:
        return self.connection.holder == holder


def inboxes() -> QuerySet[Inbox]:
    return polls.mailboxes().filter(idle=True)


def polls_fail() -> Exists:
    """Return the condition that an inbox's last poll failed."""
    return Exists(Cursor.objects.filter(pk=OuterRef("pk"), failures__gt=0))


def load() -> dict[int, Mailbox]:
    """Return the mailboxes by id. Add missing IdleConnection rows, and delete those left over."""
    left_over = IdleConnection.objects.exclude(inbox__in=inboxes())
    if left_over.exists():
        left_over.delete()
    if missing := list(inboxes().filter(idle_connection=None).values_list("pk", flat=True)):
        IdleConnection.objects.bulk_create([IdleConnection(pk=pk) for pk in missing], ignore_conflicts=True)

    stored = {name: f"idle_connection__{name}" for name in _CONNECTION_FIELDS}
    columns = ("pk", "name", "sync", "last_checked_at", "failed_polls", *_LOGIN_SETTINGS, *stored.values())
    failed_polls = Subquery(Cursor.objects.filter(pk=OuterRef("pk")).values("failures"))
    rows = inboxes().filter(idle_connection__isnull=False).annotate(failed_polls=failed_polls)
    return {
        row["pk"]: Mailbox(
            id=row["pk"],
            name=row["name"],
            server=(row["host"], row["port"]),
            settings_digest=hashlib.sha256(
                repr([row[name] for name in _LOGIN_SETTINGS]).encode()
            ).hexdigest(),
            follows_people=row["sync"] != Inbox.Sync.OFF,
            last_polled_at=row["last_checked_at"],
            failed_polls=row["failed_polls"] or 0,
            connection=IdleConnection(pk=row["pk"], **{name: row[column] for name, column in stored.items()}),
        )
        for row in rows.order_by().values(*columns)
    }
