"""A lease on a mailbox's cursor, which lets one poll or write use the mailbox at a time, across machines."""

import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from inboxes import tasks
from inboxes.models import Cursor, Folder, Inbox
from inboxes.models.cursor import Position
from integrations.lib.db import release
from integrations.queue.wakeups import wake

_RETRY_SECONDS = 0.05


class LeaseLost(Exception):
    """Another worker has taken over, and this one must store nothing more."""


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.MAILWARD_LEASE_SECONDS)


def _if_still_leased(cursor: Cursor) -> QuerySet[Cursor]:
    return Cursor.objects.filter(pk=cursor.pk, lease=cursor.lease)


def leased_cursors() -> QuerySet[Cursor]:
    """Return the cursors of the mailboxes whose lease is held now."""
    return Cursor.objects.filter(leased_until__gt=timezone.now())


def update_cursor(cursor: Cursor, **changes: object) -> None:
    """Save the changes and set them on `cursor`. Raises LeaseLost if another worker has taken over."""
    if not _if_still_leased(cursor).update(**changes):
        raise LeaseLost
    for name, value in changes.items():
        setattr(cursor, name, value)


def confirm(cursor: Cursor) -> None:
    """Raise LeaseLost if another worker has taken over. In a transaction, none can until it ends."""
    update_cursor(cursor, lease=cursor.lease)


def update_position(cursor: Cursor, position: Position, **changes: object) -> None:
    """Like `update_cursor`, for either the cursor or one of the mailbox's Folder rows."""
    if not isinstance(position, Folder):
        update_cursor(cursor, **changes)
        return
    with transaction.atomic(savepoint=False):
        confirm(cursor)
        Folder.objects.filter(pk=position.pk).update(**changes)
    for name, value in changes.items():
        setattr(position, name, value)


@contextmanager
def acquire(inbox_id: int, *, wait_seconds: float = 0) -> Iterator[Cursor | None]:
    """Hold the lease for the block and yield the mailbox's cursor. Yield None if another worker holds it.

    A poll that became due in the meantime could not run, so it is queued when the block ends.
    """
    end = time.monotonic() + wait_seconds
    while (cursor := _take(inbox_id)) is None and time.monotonic() < end:
        release()
        time.sleep(_RETRY_SECONDS)
    if cursor is None:
        yield None
        return
    finished = threading.Event()
    threading.Thread(target=_renew, args=(cursor, finished), name="poll-lease", daemon=True).start()
    try:
        yield cursor
    finally:
        finished.set()
        _if_still_leased(cursor).update(lease=None, leased_until=timezone.now())
        # A poll that fails with an exception leaves its own start as `next_poll_at`. Beat retries that one.
        due = Q(next_poll_at=None) | Q(next_poll_at__lte=timezone.now())
        asked_for = Q(next_poll_at=None) if sys.exception() else due
        if Inbox.objects.filter(asked_for, pk=inbox_id, active=True).exists():
            wake(tasks.poll, inbox_id)


def _take(inbox_id: int) -> Cursor | None:
    cursor, _ = Cursor.objects.defer("history").get_or_create(inbox_id=inbox_id)
    # Take the lease only if nobody has held it since the cursor was read.
    free = Cursor.objects.filter(pk=inbox_id, leased_until=cursor.leased_until, uid=cursor.uid)
    cursor.lease = uuid.uuid4()
    taken = cursor.leased_until and cursor.leased_until > timezone.now()
    if taken or not free.update(lease=cursor.lease, leased_until=_lease_end()):
        return None
    return cursor


def _renew(cursor: Cursor, finished: threading.Event) -> None:
    """Keep extending the lease, so that it expires only if this process dies.

    A slow server may keep a poll waiting for longer than one lease lasts.
    """
    while not finished.wait(settings.MAILWARD_LEASE_SECONDS / 4):
        with suppress(DatabaseError):
            _if_still_leased(cursor).update(leased_until=_lease_end())
        connection.close()
