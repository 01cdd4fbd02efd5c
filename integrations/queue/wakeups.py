"""Wakes workers after commit. A lost wake-up costs a moment, since beat sweeps up what is due.

A thread of its own talks to the broker, so a dead or hung broker delays no request.
"""

import atexit
import logging
import threading
import time

from celery import current_app
from django.db import transaction

logger = logging.getLogger("mailward.wakeups")

_changed = threading.Condition()
_pending: dict[tuple[str, tuple[int | str, ...]], float] = {}
_thread: threading.Thread | None = None
_publishing = False


def wake(task: str, *arguments: int | str, expires: float = 60) -> None:
    """Run the task soon after the current transaction commits. Equal wake-ups may become one."""

    def enqueue() -> None:
        global _thread
        with _changed:
            _pending[task, arguments] = expires
            if _thread is None or not _thread.is_alive():
                _thread = threading.Thread(target=_publish_forever, name="wakeups", daemon=True)
                _thread.start()
            _changed.notify_all()

    if transaction.get_connection().in_atomic_block:
        transaction.on_commit(enqueue)
    else:
        enqueue()


def _publish_forever() -> None:
    global _publishing
    while True:
        with _changed:
            _changed.wait_for(lambda: _pending)
            batch, _publishing = dict(_pending), True
            _pending.clear()
        try:
            for (task, arguments), expires in batch.items():
                current_app.send_task(task, arguments, expires=expires)
        except Exception as error:
            logger.warning("The broker took no wake-up (%s). Beat will catch up.", type(error).__name__)
        with _changed:
            _publishing = False
            _changed.notify_all()
        time.sleep(0.1)  # Lets a burst of calls share one wake-up.


@atexit.register
def _flush() -> None:
    with _changed:
        _changed.wait_for(lambda: not _pending and not _publishing, timeout=2)
