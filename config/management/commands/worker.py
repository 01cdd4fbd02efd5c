"""`mailward worker`: runs the Celery workers."""

import socket
import warnings
from argparse import SUPPRESS, ArgumentParser
from contextlib import nullcontext
from functools import partial
from typing import Any

import celery.apps.worker
from celery import signals
from celery.exceptions import SecurityWarning
from django.db import connection

from config.celery import WORKER_GROUPS, app
from config.management.base import MailwardCommand
from config.ops import beat
from config.ops.supervisor import become_supervisor
from inboxes.idle import manager as idle
from integrations import network, tasks
from integrations.queue import dispatcher, heartbeats
from integrations.queue.wakeups import wake

# Threads start only when needed. A send or notify task serves one integration or listener.
THREADS = {"send": 512, "poll": 64}


class Command(MailwardCommand):
    help = "Runs the Celery workers: one process that sends and notifies, and one that polls."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--only", choices=list(WORKER_GROUPS), help="run just this one of the two")
        parser.add_argument("--with-beat", action="store_true", help=SUPPRESS)  # For `mailward up`.

    def handle(self, *args: Any, only: str | None, with_beat: bool, **options: Any) -> None:
        if only is None:
            become_supervisor([["worker", "--only", group] for group in WORKER_GROUPS])
        # Load the CA certificates now. That is slow, and if the first send did it, a kill would often find
        # mails that were claimed but not yet sent.
        network.tls_context("http")
        signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps Django's logging.
        # Celery writes its shutdown banner straight to the file descriptor, which would break a log of
        # JSON lines. It has no setting for that, so this undocumented function has to be replaced.
        celery.apps.worker.safe_say = lambda *_: None
        warnings.simplefilter("ignore", SecurityWarning)  # About root and pickled tasks, which we refuse.
        signals.task_postrun.connect(lambda **_: connection.close(), weak=False)
        signals.worker_shutting_down.connect(lambda **_: dispatcher.stopping.set(), weak=False)
        # The heartbeat goes through the broker, so it also shows that tasks get through.
        heartbeats.send_regularly(partial(wake, tasks.heartbeat, only, expires=heartbeats.INTERVAL))
        heartbeats.record_on_arrival()
        worker = app.Worker(
            hostname=f"{only}@{socket.gethostname()}",
            queues=WORKER_GROUPS[only],
            pool_cls="threads",
            concurrency=THREADS[only],
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        if with_beat:
            beat.start_in_thread()
        with idle.running() if only == "poll" else nullcontext():
            worker.start()
        raise SystemExit(worker.exitcode)
