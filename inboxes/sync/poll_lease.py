"""One poll of a mailbox at a time, across machines."""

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

from inboxes.models import Cursor


class LeaseLost(Exception):
    """Another poll has taken over, and this one must store nothing more."""


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.MAILWARD_LEASE_SECONDS)


def _held(cursor: Cursor) -> QuerySet[Cursor]:
    return Cursor.objects.filter(pk=cursor.pk, lease=cursor.lease)


def is_held() -> QuerySet[Cursor]:
    return Cursor.objects.filter(leased_until__gt=timezone.now())


def move(cursor: Cursor, **changes: object) -> None:
    if not _held(cursor).update(**changes):
        raise LeaseLost
    for name, value in changes.items():
        setattr(cursor, name, value)


@contextmanager
def turn(inbox_id: int) -> Iterator[Cursor | None]:
    """The mailbox's cursor, or None while another poll has it."""
    cursor, _ = Cursor.objects.defer("history").get_or_create(inbox_id=inbox_id)
    # Only if nobody has had a turn since it was read.
    free = Cursor.objects.filter(pk=inbox_id, leased_until=cursor.leased_until, uid=cursor.uid)
    cursor.lease = uuid.uuid4()
    taken = cursor.leased_until and cursor.leased_until > timezone.now()
    if taken or not free.update(lease=cursor.lease, leased_until=_lease_end()):
        yield None
        return
    over = threading.Event()
    threading.Thread(target=_renew, args=(cursor, over), name="poll-lease", daemon=True).start()
    try:
        yield cursor
    finally:
        over.set()
        _held(cursor).update(lease=None, leased_until=timezone.now())


def _renew(cursor: Cursor, over: threading.Event) -> None:
    """A slow server may keep a poll waiting for longer than a lease. Only a dead process loses its turn."""
    while not over.wait(settings.MAILWARD_LEASE_SECONDS / 4):
        with suppress(DatabaseError):
            _held(cursor).update(leased_until=_lease_end())
        connection.close()
