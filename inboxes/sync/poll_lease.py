"""A lease on a mailbox's cursor, which allows one poll of the mailbox at a time, across machines."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from inboxes import tasks
from inboxes.models import Cursor, Inbox
from integrations.queue.wakeups import wake


class LeaseLost(Exception):
    """Another poll has taken over, and this one must store nothing more."""


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.MAILWARD_LEASE_SECONDS)


def _if_still_leased(cursor: Cursor) -> QuerySet[Cursor]:
    return Cursor.objects.filter(pk=cursor.pk, lease=cursor.lease)


def leased_cursors() -> QuerySet[Cursor]:
    """Return the cursors of the mailboxes that are being polled now."""
    return Cursor.objects.filter(leased_until__gt=timezone.now())


def update_cursor(cursor: Cursor, **changes: object) -> None:
    """Save the changes and set them on `cursor`. Raises LeaseLost if another poll has taken over."""
    if not _if_still_leased(cursor).update(**changes):
        raise LeaseLost
    for name, value in changes.items():
        setattr(cursor, name, value)


@contextmanager
def acquire(inbox_id: int) -> Iterator[Cursor | None]:
    """Hold the lease for the block and yield the mailbox's cursor. Yield None if another poll holds it."""
    cursor, _ = Cursor.objects.defer("history").get_or_create(inbox_id=inbox_id)
    # Take the lease only if no other poll has run since the cursor was read.
    free = Cursor.objects.filter(pk=inbox_id, leased_until=cursor.leased_until, uid=cursor.uid)
    cursor.lease = uuid.uuid4()
    taken = cursor.leased_until and cursor.leased_until > timezone.now()
    if taken or not free.update(lease=cursor.lease, leased_until=_lease_end()):
        yield None
        return
    finished = threading.Event()
    threading.Thread(target=_renew, args=(cursor, finished), name="poll-lease", daemon=True).start()
    try:
        yield cursor
    finally:
        finished.set()
        _if_still_leased(cursor).update(lease=None, leased_until=timezone.now())
        # A poll that was requested meanwhile has found the lease taken, so it needs another wake-up.
        if Inbox.objects.filter(pk=inbox_id, next_poll_at=None).exists():
            wake(tasks.poll, inbox_id)


def _renew(cursor: Cursor, finished: threading.Event) -> None:
    """Keep extending the lease, so that it expires only if this process dies.

    A slow server may keep a poll waiting for longer than one lease lasts.
    """
    while not finished.wait(settings.MAILWARD_LEASE_SECONDS / 4):
        with suppress(DatabaseError):
            _if_still_leased(cursor).update(leased_until=_lease_end())
        connection.close()
