"""The loop that works through due rows: claim them, call the remote service, record the results.

Each integration, inbox or webhook endpoint gets its own dispatcher, so that a slow one delays no other.
Only the dispatcher's own thread uses the database. It claims rows as slots come free, gives each job to
a pool thread that only uses the network, and records the results as they arrive. Under load it claims
and records several rows in one transaction.
"""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from django.db import InterfaceError, OperationalError, connection

from integrations.lib.db import release

Job = TypeVar("Job")
Result = TypeVar("Result")

# Operators filter their logs by this name.
# The logger keeps its released name, which an operator's log filters may use.
logger = logging.getLogger("mailward.lanes")

# Set when the worker is told to stop. Jobs in flight are finished, and no new ones are claimed.
stopping = threading.Event()

MAX_THREADS = 64
# How often to try to record results while the database is down, one second apart.
MAX_RECORD_ATTEMPTS = 30


@dataclass(frozen=True)
class Claim(Generic[Job]):
    """What one call of `Dispatcher.claim` found. An empty `Claim()` means that nothing can start now."""

    jobs: Sequence[Job] = ()
    # The due rows needed no job (they were refused, for example) and more may be due, so claim again now.
    more_due: bool = False
    # Claim again after this many seconds even without a wake-up, such as when a short pause ends.
    retry_in: float | None = None


class Dispatcher(ABC, Generic[Job, Result]):
    """Works through the due rows of one integration, inbox or endpoint, whose primary key is `key`."""

    _lock: ClassVar = threading.Lock()
    # The wake-up event of each dispatcher that is running in this process, by class and key.
    _running: ClassVar[dict[tuple[type, int], threading.Event]] = {}

    def __init__(self, key: int) -> None:
        self.key = key

    @abstractmethod
    def claim(self, in_flight: Sequence[Job]) -> Claim[Job]:
        """Lease as many due rows as there are free slots (and bytes, where there is a byte budget)."""

    @abstractmethod
    def work(self, job: Job) -> Result:
        """Call the remote service. This runs in a pool thread and must not use the database."""

    @abstractmethod
    def record_results(self, done: Sequence[tuple[Job, Result]]) -> None:
        """Store the results. After an error it is called again with the same ones, which must be safe."""

    def run(self) -> None:
        """Work until nothing is due. If this process already runs this dispatcher, wake that one instead."""
        name = (type(self), self.key)
        with self._lock:
            if name in self._running:
                self._running[name].set()
                return
            wakeup = self._running[name] = threading.Event()
        try:
            with ThreadPoolExecutor(MAX_THREADS) as threads:
                in_flight: dict[Future[Result], Job] = {}
                while self._step(threads, in_flight, wakeup):
                    pass
        finally:
            with self._lock:
                if self._running.get(name) is wakeup:
                    del self._running[name]

    def _step(
        self, threads: ThreadPoolExecutor, in_flight: dict[Future[Result], Job], wakeup: threading.Event
    ) -> bool:
        """Record finished jobs, start new ones, and wait for a change. Return False when all is done."""
        wakeup.clear()
        self._record_finished(in_flight)
        claim = self._try_claim(list(in_flight.values()))
        for job in claim.jobs:
            future = threads.submit(self.work, job)
            in_flight[future] = job
            future.add_done_callback(lambda _: wakeup.set())
        if claim.more_due:
            return True
        # Check and unregister under one lock, or a wake-up that comes between the two would be lost.
        with self._lock:
            if not in_flight and not wakeup.is_set() and claim.retry_in is None:
                del self._running[type(self), self.key]
                return False
        if not wakeup.is_set():
            release()
            wakeup.wait(claim.retry_in)
        return True

    def _try_claim(self, in_flight: Sequence[Job]) -> Claim[Job]:
        if stopping.is_set():
            return Claim()
        try:
            return self.claim(in_flight)
        except Exception:
            # Carry on, because the results of the jobs in flight must still be recorded.
            logger.exception("Could not claim work")
            _drop_broken_connection()
            return Claim()

    def _record_finished(self, in_flight: dict[Future[Result], Job]) -> None:
        done = []
        finished = [future for future in in_flight if future.done()]
        for future in finished:
            job = in_flight.pop(future)
            if error := future.exception():
                logger.error("A job failed, and is taken over after its lease", exc_info=error)
            else:
                done.append((job, future.result()))
        if done:
            self._record_with_retries(done)

    def _record_with_retries(self, done: Sequence[tuple[Job, Result]]) -> None:
        """Record results, waiting out a database restart, because only this process knows them."""
        for _ in range(MAX_RECORD_ATTEMPTS):
            try:
                self.record_results(done)
                return
            except (OperationalError, InterfaceError):
                logger.warning("The database does not answer; holding %d results", len(done))
                _drop_broken_connection()
                time.sleep(1)
            except Exception:
                logger.exception("Could not store a result")
                # Try them one by one, so that one bad result does not lose the rest of its batch.
                if len(done) > 1:
                    for one in done:
                        self._record_with_retries([one])
                return


def _drop_broken_connection() -> None:
    """Close the connection, so that Django opens a new one for the next query."""
    if not connection.in_atomic_block:
        connection.close()
