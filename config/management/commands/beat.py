"""`mailward beat`: runs the scheduler of periodic tasks."""

from functools import partial
from typing import Any

from celery import signals

from config.celery import app
from config.management.base import MailwardCommand
from integrations import tasks
from integrations.queue import heartbeats
from integrations.queue.wakeups import wake


class Command(MailwardCommand):
    help = "Runs Celery beat, which wakes the workers for what falls due. A second one does no harm."

    def handle(self, *args: Any, **options: Any) -> None:
        signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps Django's logging.
        heartbeats.send_regularly(partial(heartbeats.record, "beat"))
        heartbeats.send_regularly(partial(wake, tasks.heartbeat, "broker", expires=heartbeats.INTERVAL))
        app.Beat(quiet=True, redirect_stdouts=False).run()
