"""Works off due rows with one lane for each outside party, so that a slow one delays no other.

A lane's own thread talks to the database. It claims rows as places come free, hands each to a
thread that only talks to the network, and settles the answers as they come in. Under load both
steps take several rows at once.
"""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ClassVar, Generic, TypeVar

from django.db import InterfaceError, OperationalError, connection

from integrations.lib.db import release

Job = TypeVar("Job")
Result = TypeVar("Result")

logger = logging.getLogger("mailward.lanes")

# Set when the worker is told to stop: work under way is finished, and no more is begun.
stopping = threading.Event()

_MOST_THREADS = 64
_SETTLE_TRIES = 30


class Dispatcher(ABC, Generic[Job, Result]):
    _guard: ClassVar = threading.Lock()
    _running: ClassVar[dict[tuple[type, int], threading.Event]] = {}

    def __init__(self, key: int) -> None:
        self.key = key
        # `claim` sets this to be called again after so many seconds, even if nothing else happens.
        self.claim_again_in: float | None = None

    @abstractmethod
    def claim(self, in_flight: Sequence[Job]) -> list[Job] | None:
        """Lease due rows for the free places. None means that no more can begin now."""

    @abstractmethod
    def work(self, job: Job) -> Result:
        """Talk to the outside party, without the database."""

    @abstractmethod
    def record_results(self, done: Sequence[tuple[Job, Result]]) -> None:
        """Store the answers. It may be called again with the same ones."""

    def run(self) -> None:
        """Work until nothing is due. If this process already runs the lane, only nudge it."""
        name = (type(self), self.key)
        with self._guard:
            if running := self._running.get(name):
                running.set()
                return
            wakeup = self._running[name] = threading.Event()
        try:
            with ThreadPoolExecutor(_MOST_THREADS) as threads:
                in_flight: dict[Future[Result], Job] = {}
                while self._step(threads, in_flight, wakeup):
                    pass
        finally:
            with self._guard:
                if self._running.get(name) is wakeup:
                    del self._running[name]

    def _step(
        self, threads: ThreadPoolExecutor, in_flight: dict[Future[Result], Job], wakeup: threading.Event
    ) -> bool:
        wakeup.clear()
        self._settle_finished(in_flight)
        jobs = self._claim(list(in_flight.values()))
        for job in jobs or ():
            future = threads.submit(self.work, job)
            in_flight[future] = job
            future.add_done_callback(lambda _: wakeup.set())
        if jobs == []:  # It dealt with rows that need no outside party, and more may be due.
            return True
        with self._guard:
            if not in_flight and not wakeup.is_set() and self.claim_again_in is None:
                del self._running[type(self), self.key]
                return False
        if not wakeup.is_set():
            release()
            wakeup.wait(self.claim_again_in)
        return True

    def _claim(self, in_flight: Sequence[Job]) -> list[Job] | None:
        self.claim_again_in = None
        try:
            return None if stopping.is_set() else self.claim(in_flight)
        except Exception:
            # The answers to what is under way must still be stored.
            logger.exception("Could not claim work")
            _drop_broken_connection()
            return None

    def _settle_finished(self, in_flight: dict[Future[Result], Job]) -> None:
        done = []
        for future in [future for future in in_flight if future.done()]:
            job = in_flight.pop(future)
            if error := future.exception():
                logger.error("A job failed, and is taken over after its lease", exc_info=error)
            else:
                done.append((job, future.result()))
        if done:
            self._settle(done)

    def _settle(self, done: Sequence[tuple[Job, Result]]) -> None:
        # Only this process knows these answers, so they wait out a restart of the database.
        for _ in range(_SETTLE_TRIES):
            try:
                return self.record_results(done)
            except (OperationalError, InterfaceError):
                logger.warning("The database does not answer; holding %d results", len(done))
                _drop_broken_connection()
                time.sleep(1)
            except Exception:
                logger.exception("Could not store a result")
                for one in done if len(done) > 1 else ():
                    self._settle([one])
                return None
        return None


def _drop_broken_connection() -> None:
    if not connection.in_atomic_block:
        connection.close()
