"""`mailward beat`: runs the scheduler of periodic tasks."""

from typing import Any

from celery import signals

from config.celery import app
from config.management.base import MailwardCommand
from config.ops import beat


class Command(MailwardCommand):
    help = "Runs Celery beat, which wakes the workers for what falls due. A second one does no harm."

    def handle(self, *args: Any, **options: Any) -> None:
        signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps Django's logging.
        beat.send_heartbeats()
        app.Beat(quiet=True, redirect_stdouts=False).run()
