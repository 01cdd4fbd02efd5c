"""Shares each web process's number of waiting calls through the database, for `/metrics`."""

import time
from datetime import timedelta
from uuid import UUID

from django.db.models import Q, Sum
from django.utils import timezone

from inboxes.models import WaiterCount

REFRESH_SECONDS = 10
# A count that has not been refreshed for this long is from a process that died.
EXPIRES_AFTER = timedelta(seconds=30)


class Counter:
    """Stores the count of one process when it changes, and refreshes it while calls are waiting."""

    def __init__(self, process: UUID) -> None:
        self._process = process
        self._count = 0
        self._stored_at = 0.0

    def report(self, count: int) -> None:
        needs_refresh = count > 0 and time.monotonic() > self._stored_at + REFRESH_SECONDS
        if count == self._count and not needs_refresh:
            return
        now = timezone.now()
        if count:
            WaiterCount.objects.update_or_create(process=self._process, defaults={"count": count, "at": now})
        else:
            WaiterCount.objects.filter(Q(process=self._process) | Q(at__lt=now - EXPIRES_AFTER)).delete()
        self._count, self._stored_at = count, time.monotonic()


def total() -> int:
    """Return how many calls are waiting in all web processes."""
    current = WaiterCount.objects.filter(at__gte=timezone.now() - EXPIRES_AFTER)
    return int(current.aggregate(total=Sum("count", default=0))["total"])
