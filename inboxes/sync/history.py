"""Starts the import of older mail when an inbox's `backfill` has been raised, and reports on it.

Each folder's position remembers how many of the folder's old mails have been taken, which at first is the
`backfill` of its first poll. A poll that finds a higher `backfill` queues the inbox's `HistoryImport`, and
`inboxes.sync.history_import` runs it.
"""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from inboxes import tasks
from inboxes.models import Cursor, Folder, HistoryImport, Inbox
from inboxes.models.cursor import Position
from inboxes.sync import poll_lease
from integrations.queue import leases
from integrations.queue.wakeups import wake


@dataclass(frozen=True)
class Progress:
    """How far an inbox's latest import has come."""

    done: int
    # At most this many mails will have been imported in the end. None until the mailbox has been asked.
    total: int | None
    finished: bool
    # Why the last attempt failed. Empty if it did not.
    error: str

    def __str__(self) -> str:
        if self.finished:
            return f"Imported {self.done:,} older mail{'' if self.done == 1 else 's'}."
        if self.total is None:
            sentence = "The import of older mail has not begun yet."
        else:
            sentence = f"Importing older mail: {self.done:,} of at most {self.total:,}."
        return f"{sentence} The last attempt failed. {self.error}" if self.error else sentence


def progress(inbox: Inbox) -> Progress | None:
    """Return the state of the inbox's latest import, or None if it has never had one."""
    job = HistoryImport.objects.filter(inbox=inbox).first()
    if job is None:
        return None
    total = None if job.remaining is None else job.imported + job.remaining
    return Progress(job.imported, total, finished=job.due_at is None, error=job.error)


def unfinished() -> QuerySet[HistoryImport]:
    """Return the imports of active mailboxes that have mail left."""
    jobs = HistoryImport.objects.filter(due_at__isnull=False, inbox__active=True, inbox__kind=Inbox.Kind.IMAP)
    return jobs.exclude(inbox__oauth_app__isnull=False, inbox__oauth_refresh_token=None)


def wake_due() -> None:
    for inbox_id in leases.due(unfinished()).order_by("due_at").values_list("inbox_id", flat=True):
        wake(tasks.import_history, inbox_id, expires=10)


def missing_mails(inbox: Inbox, position: Position) -> int:
    """Return how many more of a folder's old mails the inbox's `backfill` asks for."""
    if position.started_at is None or position.backfill_taken is None or position.history_uid == 0:
        return 0
    return max(inbox.backfill - position.backfill_taken, 0)


def other_folders(inbox: Inbox) -> list[Folder]:
    """Return the folders that are read besides the main one."""
    roles = [Folder.Role.EXTRA] if inbox.extra_folders else []
    if inbox.follows_people:
        roles.append(Folder.Role.SENT)
    return list(inbox.folders.filter(role__in=roles, missing=False).defer("history")) if roles else []


def queue_if_raised(inbox: Inbox, cursor: Cursor) -> None:
    """Queue the import if a folder lacks old mail. A poll calls this when it has read every folder."""
    positions: list[Position] = [cursor, *other_folders(inbox)]
    for position in positions:
        # A process of an earlier release has made the first poll, or the row comes from an older dump.
        if position.started_at and position.backfill_taken is None:
            poll_lease.update_position(cursor, position, backfill_taken=inbox.backfill)
    if not any(missing_mails(inbox, position) for position in positions):
        return
    now = timezone.now()
    _, created = HistoryImport.objects.get_or_create(inbox=inbox, defaults={"due_at": now})
    finished = HistoryImport.objects.filter(inbox=inbox, due_at=None)
    if created or finished.update(due_at=now, imported=0, remaining=None):
        wake(tasks.import_history, inbox.pk)
