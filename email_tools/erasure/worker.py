"""Runs the due erasures, each for a few seconds in turn, so that a large one holds up no small one.

Every step can safely be repeated. If the worker dies, another goes on from where the last turn ended.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from django.db import connection, transaction
from django.db.models import ProtectedError
from django.utils import timezone

from email_tools.erasure import deleted_rows, person, sqlite_files
from email_tools.erasure.batches import NotYet
from email_tools.models import Erasure
from integrations.models import Secret
from integrations.queue import leases
from integrations.queue.dispatcher import stopping

logger = logging.getLogger("mailward.erasure")

TURN_SECONDS = 5
_WAIT = timedelta(seconds=2)
_STEPS = {
    Erasure.Kind.AGENT: deleted_rows.agent_steps,
    Erasure.Kind.INBOX: deleted_rows.inbox_steps,
    Erasure.Kind.INTEGRATION: deleted_rows.integration_steps,
    Erasure.Kind.PERSON: person.steps,
}
# One thread is enough, and a thousand deletions must not take all the threads that polls need.
_running = threading.Lock()


def run_due() -> None:
    """Work until no erasure is due. Return at once if this process is already doing that."""
    if not _running.acquire(blocking=False):
        return
    try:
        while not stopping.is_set() and (claimed := leases.claim(Erasure.objects.all(), 1)):
            _take_turn(claimed[0])
    finally:
        _running.release()


def _take_turn(erasure: Erasure) -> None:
    end, attempts = time.monotonic() + TURN_SECONDS, 0
    try:
        for _ in _batches(erasure):
            if stopping.is_set() or time.monotonic() > end:
                break
        else:
            _finish(erasure)
            return
        due_at = timezone.now()
    except NotYet:
        due_at = timezone.now() + _WAIT
    except ProtectedError:
        # A call that was under way has stored one more mail.
        erasure.step, erasure.position, due_at = "", "", timezone.now() + _WAIT
    except Exception:
        logger.exception("An erasure failed, and will be tried again", extra={"fields": {"id": erasure.pk}})
        attempts, due_at = erasure.attempts, leases.backoff(erasure.attempts, max_seconds=600)
    leases.finish(erasure, due_at=due_at, attempts=attempts, step=erasure.step, position=erasure.position)


def _batches(erasure: Erasure) -> Iterator[None]:
    """Do the remaining work, and yield after each batch. `erasure` is kept up to date, but not saved."""
    steps: dict[str, Callable[[str], Iterator[str]]]
    if erasure.kind == Erasure.Kind.DATABASE:
        if Erasure.objects.filter(kind=erasure.kind, pk__lt=erasure.pk).exists():
            raise NotYet  # Beginning now would make that one's merge start again.
        steps = {index: partial(sqlite_files.merge, index) for index in sqlite_files.full_text_indexes()}
        steps["vacuum"] = partial(_in_one_go, sqlite_files.vacuum_if_small)
        steps["write-ahead log"] = partial(_in_one_go, sqlite_files.empty_write_ahead_log)
    else:
        steps = {step.name: step.run for step in _STEPS[Erasure.Kind(erasure.kind)](erasure)}
    names = list(steps)
    for name in names[names.index(erasure.step) if erasure.step in names else 0 :]:
        if name != erasure.step:
            erasure.step, erasure.position = name, ""
        for position in steps[name](erasure.position):
            erasure.position = position
            yield


def _in_one_go(action: Callable[[], None], position: str) -> Iterator[str]:
    action()
    return iter(())


@transaction.atomic
def _finish(erasure: Erasure) -> None:
    if not Erasure.objects.filter(pk=erasure.pk, lease=erasure.lease).delete()[0]:
        return
    Secret.objects.filter(pk=erasure.serializable_value("address")).delete()
    if connection.vendor == "sqlite" and erasure.kind != Erasure.Kind.DATABASE:
        # This rewrites the whole search index, so one that has not begun serves for all.
        not_begun = Erasure.objects.filter(kind=Erasure.Kind.DATABASE, step="", lease=None)
        if not not_begun.exists():
            Erasure.objects.create(kind=Erasure.Kind.DATABASE, due_at=timezone.now())
