"""Says how a mailbox's IDLE connection is doing, for the admin and the metrics."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.utils import timezone

from inboxes.idle import mailboxes
from inboxes.models import Cursor, IdleConnection, Inbox

State = IdleConnection.State


@dataclass(frozen=True)
class Status:
    state: Literal["connected", "connecting", "reconnecting", "unsupported", "waiting"]
    # Whole sentences, as plain text. They may quote the server.
    text: str

    @property
    def failing(self) -> bool:
        """Whether a fault keeps the connection closed."""
        return self.state == "reconnecting"


def describe(inbox: Inbox) -> Status | None:
    """Return the state of the inbox's IDLE connection, or None if it should have none."""
    if not (inbox.idle and inbox.active and inbox.kind == Inbox.Kind.IMAP) or inbox.awaits_consent:
        return None
    polls_fail = Cursor.objects.filter(pk=inbox.pk, failures__gt=0).exists()
    return _status(IdleConnection.objects.filter(pk=inbox.pk).first() or IdleConnection(), polls_fail)


def describe_all() -> dict[str, Status]:
    """Return the state for each inbox that should have a connection, by the inbox's name."""
    rows = IdleConnection.objects.in_bulk()
    failing = set(Cursor.objects.filter(failures__gt=0).values_list("pk", flat=True))
    inboxes = mailboxes.inboxes().values_list("pk", "name")
    return {name: _status(rows.get(pk) or IdleConnection(), pk in failing) for pk, name in inboxes}


def _status(row: IdleConnection, polls_fail: bool) -> Status:
    is_due = row.due_at <= timezone.now()
    if row.state == State.CONNECTED and not is_due:
        return Status("connected", f"Connected since {_time(row.since)}.")
    if row.state == State.UNSUPPORTED:
        return Status("unsupported", "This server has no IDLE, so the mailbox is only polled.")
    if row.state == State.CONNECTING and not is_due:
        if row.error:
            return Status("reconnecting", f"Connecting again. {row.error}")
        return Status("connecting", "Connecting.")
    if polls_fail:
        return Status("reconnecting", "Not connected. The connection is opened once a poll succeeds.")
    if row.state in (State.FAILED, State.REFUSED) and not is_due:
        return Status("reconnecting", f"Not connected. {row.error} The next try is at {_time(row.due_at)}.")
    return Status(
        "waiting",
        "No worker holds the connection yet. If this lasts, check that a poll worker runs, and read its log.",
    )


def _time(timestamp: datetime) -> str:
    return f"{timezone.localtime(timestamp):%Y-%m-%d %H:%M %Z}"
