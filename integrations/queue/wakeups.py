"""Defines Celery tasks, and wakes them after a transaction commits.

The work itself is always in the database. A wake-up only tells a worker to look now, so a lost one
costs a short delay: Celery beat runs periodic sweeps that wake the tasks for everything that is due.

A background thread publishes the wake-ups, so that a dead or hung broker never delays a request.
"""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, ParamSpec, TypeVar

from celery import current_app, shared_task
from django.db import transaction

logger = logging.getLogger("mailward.wakeups")

Parameters = ParamSpec("Parameters")
Key = TypeVar("Key", int, str)

# The pause after publishing, which lets a burst of calls share one wake-up.
BATCH_SECONDS = 0.1


@dataclass(frozen=True)
class Task(Generic[Parameters]):
    """A registered Celery task. Celery's own task class has no types, so mypy could not check its callers."""

    name: str
    run: Callable[Parameters, None]


def task(name: str) -> Callable[[Callable[Parameters, None]], Task[Parameters]]:
    """Register the decorated function with Celery. Never change the name: brokers hold messages with it."""

    def register(function: Callable[Parameters, None]) -> Task[Parameters]:
        shared_task(name=name)(function)
        return Task(name, function)

    return register


@dataclass(frozen=True)
class Wakeup:
    task_name: str
    key: int | str
    expires: float


def wake(task: Task[[Key]], key: Key, *, expires: float = 60) -> None:
    """Have a worker run `task(key)` soon after the current transaction commits.

    Equal wake-ups that are close in time are published once. A worker drops a wake-up that it could
    not start within `expires` seconds.
    """
    wakeup = Wakeup(task.name, key, expires)
    # Outside a transaction, on_commit() would connect to the database just to find that out.
    if transaction.get_connection().in_atomic_block:
        transaction.on_commit(partial(publisher.add, wakeup))
    else:
        publisher.add(wakeup)


class Publisher:
    """Collects wake-ups and sends them to the broker from a background thread."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._pending: dict[Wakeup, None] = {}  # A set that keeps its order.
        self._publishing = False
        self._thread: threading.Thread | None = None

    def add(self, wakeup: Wakeup) -> None:
        with self._changed:
            self._pending[wakeup] = None
            # A forked process, such as a Gunicorn worker, does not inherit its parent's thread.
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._publish_forever, name="wakeups", daemon=True)
                self._thread.start()
            self._changed.notify_all()

    def flush(self) -> None:
        """Wait up to two seconds for what is pending, so that a short command wakes its workers too."""
        with self._changed:
            self._changed.wait_for(lambda: not self._pending and not self._publishing, timeout=2)

    def _publish_forever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending)
                batch = list(self._pending)
                self._pending.clear()
                self._publishing = True
            try:
                for wakeup in batch:
                    current_app.send_task(wakeup.task_name, [wakeup.key], expires=wakeup.expires)
            except Exception as error:
                logger.warning("The broker took no wake-up (%s). Beat will catch up.", type(error).__name__)
            with self._changed:
                self._publishing = False
                self._changed.notify_all()
            time.sleep(BATCH_SECONDS)


publisher = Publisher()
atexit.register(publisher.flush)
