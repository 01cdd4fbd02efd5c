"""Leases, which let one worker at a time process a row.

A row is due when its `due_at` has passed. Taking a lease stores a random id on the row and moves `due_at`
to the lease's end. If the worker dies, the row simply becomes due again and another worker takes it over.
"""

import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from integrations.lib import plain_sql
from integrations.models import Leased

Row = TypeVar("Row", bound=Leased)


def due(rows: QuerySet[Row]) -> QuerySet[Row]:
    return rows.filter(due_at__lte=timezone.now())


def lock_due(rows: QuerySet[Row], count: int) -> list[Row]:
    """Lock up to `count` due rows, oldest first, skipping those that another transaction has locked."""
    return list(due(rows).select_for_update(skip_locked=True, of=["self"]).order_by("due_at")[:count])


def take(rows: Sequence[Row], also_save: Sequence[str] = (), **changes: object) -> None:
    """Lease rows that this transaction has locked, counting one more attempt.

    `changes` are set on all of them. `also_save` names fields that the caller has set on each.
    """
    if not rows:
        return
    end = timezone.now() + timedelta(seconds=settings.MAILWARD_LEASE_SECONDS)
    changes = {"lease": uuid.uuid4(), "due_at": end, **changes}
    for row in rows:
        row.attempts += 1
        for name, value in changes.items():
            setattr(row, name, value)
    plain_sql.update(rows, ["attempts", *changes, *also_save])


def claim(rows: QuerySet[Row], count: int) -> list[Row]:
    """Lock and lease up to `count` due rows in one transaction."""
    if count < 1:
        return []
    with transaction.atomic():
        claimed = lock_due(rows, count)
        take(claimed)
    return claimed


def finish(row: Leased, *, due_at: datetime | None, **changes: object) -> bool:
    """End the lease and store the changes, unless someone else has taken the row over."""
    held = type(row)._default_manager.filter(pk=row.pk, lease=row.lease)
    return bool(held.update(lease=None, due_at=due_at, **changes))


def backoff(attempts: int, *, max_seconds: float, retry_after: float | None = None) -> datetime:
    """Return when to retry: after 5 s, doubling with each attempt up to `max_seconds`.

    A server's `retry_after` can make the wait longer, up to a day.
    """
    seconds = min(5 * 2 ** min(max(attempts, 1) - 1, 20), max_seconds)
    return timezone.now() + timedelta(seconds=max(seconds, min(retry_after or 0, 86400)))
