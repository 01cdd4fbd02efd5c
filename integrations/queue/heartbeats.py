"""Heartbeats, which show the health check that the workers, beat and the broker are running."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from celery import signals
from celery.worker.request import Request
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from integrations.models import Heartbeat
from integrations.tasks import heartbeat

logger = logging.getLogger("mailward.heartbeats")

INTERVAL = 10
SILENT_AFTER = timedelta(seconds=45)
PARTS = {"send": "worker (send)", "poll": "worker (poll)", "beat": "beat", "broker": "broker"}


def record(part: str) -> None:
    """Store that this part, a key of PARTS, is alive now."""
    beat = Heartbeat(part=part, at=timezone.now())
    Heartbeat.objects.bulk_create([beat], update_conflicts=True, unique_fields=["part"], update_fields=["at"])


def silent() -> list[str]:
    """Return the display names of the parts that have no recent heartbeat."""
    recent = Heartbeat.objects.filter(at__gt=timezone.now() - SILENT_AFTER)
    alive = set(recent.values_list("part", flat=True))
    down = [name for part, name in PARTS.items() if part not in alive]
    # The broker's heartbeat goes from beat to a worker, so it proves nothing while one of those is down.
    return down if down == ["broker"] else [name for name in down if name != "broker"]


def send_regularly(send: Callable[[], None]) -> None:
    """Call `send` every INTERVAL seconds in a background thread, for as long as the process runs."""

    def repeat() -> None:
        while True:
            try:
                send()
            except Exception:
                logger.exception("Could not send a heartbeat")
            connection.close()
            time.sleep(INTERVAL)

    threading.Thread(target=repeat, name="heartbeat", daemon=True).start()


def record_on_arrival() -> None:
    """Make this worker record each heartbeat task as soon as the broker delivers it.

    Running the task would need a free thread, and slow mailboxes can hold them all for minutes.
    Its arrival already shows that the worker runs and is connected to the broker.
    """
    # Celery's consumer thread sends the signal, and must not wait for the database.
    writer = ThreadPoolExecutor(1, thread_name_prefix="heartbeat-writer")

    def received(request: Request, **_: object) -> None:
        if request.name == heartbeat.name:
            writer.submit(_record, *request.args)

    signals.task_received.connect(received, weak=False)


def _record(part: str) -> None:
    try:
        record(part)
    except DatabaseError:
        logger.exception("Could not record a heartbeat")
    finally:
        connection.close()
