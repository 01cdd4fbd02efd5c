"""Looks for new mail on behalf of all the waiting calls of one web process.

It asks the database, because that is all that the processes are sure to share: there may be no Redis, and
PostgreSQL's LISTEN does not work through PgBouncer.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache
from uuid import uuid4

from django.db import close_old_connections, connection

from inboxes.sync import polls
from inboxes.waiting import counts, new_mail
from inboxes.waiting.waiters import Waiter, require_room
from integrations.lib.errors import Refusal

logger = logging.getLogger("mailward.waiting")

LoadNewMail = Callable[[int, int], list[new_mail.NewMail] | None]

CHECK_SECONDS = 0.25
UPKEEP_SECONDS = 1.0


class Watcher:
    """Holds the waiters, and wakes those whose condition is met. Its threads start with the first waiter.

    While no mail arrives, each check is one query, however many calls wait. New mail is loaded once, and
    only the conditions that it could meet ask the database. They do so one at a time, so that other requests
    are not held up.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # In order of arrival, so that the call that has waited longest is woken first.
        self._waiters: list[Waiter] = []
        self._threads: list[threading.Thread] = []
        self._stopping = threading.Event()
        self._check_now = threading.Event()
        self._counter = counts.Counter(uuid4())

    def add(self, waiter: Waiter) -> None:
        """Watch for a new waiter, or for one that was woken and found nothing. May raise a refusal."""
        with self._lock:
            if self._stopping.is_set():
                raise Refusal(
                    "unavailable",
                    "Mailward is shutting down, so the wait ended early.",
                    hint="Try the same call again in a moment.",
                    retry_after=1,
                )
            if waiter not in self._waiters:
                require_room(waiter.caller, self._waiters)
                self._waiters.append(waiter)
            self._end_turn(waiter)
            if not self._threads:
                self._start_threads()

    def remove(self, waiter: Waiter) -> None:
        with self._lock:
            if waiter in self._waiters:
                self._waiters.remove(waiter)
            self._end_turn(waiter)

    def waiters(self) -> list[Waiter]:
        with self._lock:
            return list(self._waiters)

    def stop(self) -> None:
        """Wake every waiter, and let no call wait from here on."""
        with self._lock:
            self._stopping.set()
        self._check_now.set()
        for waiter in self.waiters():
            waiter.wake()

    def join(self) -> None:
        """Wait for the threads to end, after `stop`."""
        for thread in self._threads:
            thread.join()

    def check(self) -> None:
        """Wake the waiters whose condition has been met since they were last checked."""
        waiters = self.waiters()
        if not waiters:
            return
        newest = new_mail.newest_ids(_inbox_ids(waiters))
        load = cache(new_mail.load)  # For this check only.
        groups: dict[Hashable, list[Waiter]] = defaultdict(list)
        for waiter in waiters:
            groups[waiter.condition.key, waiter.condition.inbox_ids].append(waiter)
        for group in groups.values():
            _check_group(group, newest, load)

    def _end_turn(self, waiter: Waiter) -> None:
        was_running, waiter.running = waiter.running, False
        if was_running and waiter.condition.exclusive:
            self._check_now.set()  # There may be something left for the next in line.

    def _start_threads(self) -> None:
        # Upkeep writes to the database. It has its own thread, because a write may wait for a lock.
        for name, target in (("watcher", self._keep_checking), ("watcher-upkeep", self._keep_up)):
            self._threads.append(threading.Thread(target=target, name=name, daemon=True))
            self._threads[-1].start()

    def _keep_checking(self) -> None:
        while not self._stopping.is_set():
            _run_step(self.check)
            self._check_now.wait(CHECK_SECONDS)
            self._check_now.clear()
        connection.close()

    def _keep_up(self) -> None:
        while not self._stopping.is_set():
            _run_step(self._upkeep)
            self._stopping.wait(UPKEEP_SECONDS)
        _run_step(lambda: self._counter.report(0))
        connection.close()

    def _upkeep(self) -> None:
        waiters = self.waiters()
        for relies_on_idle in {waiter.condition.relies_on_idle for waiter in waiters}:
            alike = [waiter for waiter in waiters if waiter.condition.relies_on_idle == relies_on_idle]
            polls.poll_for_waiters(_inbox_ids(alike), relies_on_idle=relies_on_idle)
        self._counter.report(len(waiters))


def _inbox_ids(waiters: list[Waiter]) -> set[int]:
    return {pk for waiter in waiters for pk in waiter.condition.inbox_ids}


def _run_step(step: Callable[[], None]) -> None:
    try:
        step()
    except Exception:
        logger.exception("The watcher of waiting calls failed, and will try again")
        connection.close()
        time.sleep(1)
    close_old_connections()  # As after a request, this returns the connection to the pool.


def _check_group(group: list[Waiter], newest: dict[int, int], load: LoadNewMail) -> None:
    """Check once for waiters that wait for the same thing, and wake as many as could get it."""
    exclusive, now = group[0].condition.exclusive, time.monotonic()
    if exclusive and any(waiter.running for waiter in group):
        return
    due = []
    for waiter in group:
        if waiter.running:
            continue
        if _is_time_to_recheck(waiter, now) or _new_mail_could_match(waiter, newest, load):
            due.append(waiter)
        else:
            waiter.seen = newest
    if not due:
        return
    is_met = _is_met(min(due, key=lambda waiter: waiter.condition.since))
    if is_met and exclusive:
        due = due[:1]  # The others stay due, and are checked again when this one has had its turn.
    for waiter in due:
        waiter.seen, waiter.checked_at = newest, now
        if is_met:
            waiter.running = True
            waiter.wake()


def _is_time_to_recheck(waiter: Waiter, now: float) -> bool:
    interval = waiter.condition.recheck_seconds
    return interval is not None and now >= waiter.checked_at + interval


def _new_mail_could_match(waiter: Waiter, newest: dict[int, int], load: LoadNewMail) -> bool:
    could_match = waiter.condition.could_match
    for inbox_id in waiter.condition.inbox_ids:
        if newest[inbox_id] > waiter.seen[inbox_id]:
            if could_match is None:
                return True
            mails = load(inbox_id, waiter.seen[inbox_id])
            if mails is None or any(could_match(mail) for mail in mails):
                return True
    return False


def _is_met(waiter: Waiter) -> bool:
    try:
        return waiter.condition.is_met()
    except Exception as error:
        # One call's error must not stop the checks for the others. Its next run reports it to its caller.
        if not isinstance(error, Refusal):
            logger.exception("A waiting call's condition could not be checked")
        return True
