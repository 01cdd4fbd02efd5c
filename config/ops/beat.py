"""Celery beat's heartbeats, and beat as a thread of a worker, which saves `mailward up` a process."""

import logging
import os
import signal
import threading
from functools import partial

from celery.beat import Service

from config.celery import app
from integrations import tasks
from integrations.queue import heartbeats
from integrations.queue.wakeups import wake

logger = logging.getLogger("mailward.beat")


def send_heartbeats() -> None:
    heartbeats.send_regularly(partial(heartbeats.record, "beat"))
    heartbeats.send_regularly(partial(wake, tasks.heartbeat, "broker", expires=heartbeats.INTERVAL))


def start_in_thread() -> None:
    """Run beat until this process ends. If beat fails, stop the process, so that both are restarted."""

    def run() -> None:
        try:
            Service(app, scheduler_cls=app.conf.beat_scheduler).start()
        except Exception:
            logger.exception("Beat failed")
        os.kill(os.getpid(), signal.SIGTERM)

    send_heartbeats()
    threading.Thread(target=run, name="beat", daemon=True).start()
