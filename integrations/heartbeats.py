"""Signs of life from the workers and beat."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from integrations.models import Heartbeat

logger = logging.getLogger("mailward.heartbeats")

INTERVAL = 10
SILENT_AFTER = timedelta(seconds=45)
PARTS = {"send": "worker (send)", "poll": "worker (poll)", "beat": "beat", "broker": "broker"}


def note(part: str) -> None:
    beat = Heartbeat(part=part, at=timezone.now())
    Heartbeat.objects.bulk_create([beat], update_conflicts=True, unique_fields=["part"], update_fields=["at"])


def silent() -> list[str]:
    """The names of the parts that gave no recent sign of life."""
    recent = Heartbeat.objects.filter(at__gt=timezone.now() - SILENT_AFTER)
    alive = set(recent.values_list("part", flat=True))
    down = [name for part, name in PARTS.items() if part not in alive]
    # The broker's sign goes from beat to a worker, so it says nothing while one of those is down.
    return down if down == ["broker"] else [name for name in down if name != "broker"]


def keep_up(sign: Callable[[], None]) -> None:
    """Give this sign of life for as long as the process runs."""

    def repeat() -> None:
        while True:
            try:
                sign()
            except Exception:
                logger.exception("Could not give a sign of life")
            connection.close()
            time.sleep(INTERVAL)

    threading.Thread(target=repeat, name="heartbeat", daemon=True).start()
