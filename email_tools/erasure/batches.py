"""Deletes and changes rows in small batches, so that no other work waits long for a lock."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from integrations.queue.dispatcher import stopping

BATCH = 200
# SQLite has one writer at a time, so each transaction is followed by a gap that is as long, up to this.
MAX_GAP_SECONDS = 0.5

Action = Callable[[QuerySet[Any]], object]


class NotYet(Exception):
    """A step raises this to get the same rows again a little later."""


@contextmanager
def short_transaction() -> Iterator[None]:
    with transaction.atomic():
        started = time.monotonic()
        yield
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(min(time.monotonic() - started, MAX_GAP_SECONDS))


def delete(rows: QuerySet[Any]) -> None:
    with short_transaction():
        rows.only("pk").delete()


def delete_in_batches(rows: QuerySet[Any], remove: Action = QuerySet.delete) -> int:
    """Pass the rows to `remove`, one batch per transaction, and return their number. Stops at shutdown."""
    count = 0
    while not stopping.is_set() and (ids := list(rows.values_list("pk", flat=True)[:BATCH])):
        with short_transaction():
            remove(rows.filter(pk__in=ids).order_by().only("pk"))
        count += len(ids)
    return count


@dataclass(frozen=True)
class Step:
    """One part of an erasure. After a crash, `action` may get rows that it has already dealt with."""

    name: str
    rows: QuerySet[Any]
    # It opens its own transaction, so that it can first read for as long as it needs.
    action: Action = delete

    def run(self, position: str) -> Iterator[str]:
        """Work through the rows after this primary key, and yield the last one of each batch."""
        while True:
            remaining = self.rows.filter(pk__gt=position) if position else self.rows
            if not (ids := list(remaining.order_by("pk").values_list("pk", flat=True)[:BATCH])):
                return
            table = getattr(self.rows.model, "with_deleted", self.rows.model.objects)
            self.action(table.filter(pk__in=ids).order_by())
            position = str(ids[-1])
            yield position
