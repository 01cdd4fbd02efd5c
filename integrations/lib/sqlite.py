"""A SQLite connection whose writers wait in a fair queue. The settings give it as sqlite3's `factory`.

SQLite lets one connection write at a time. The others sleep and retry, ever less often, so under load a
newcomer beats those who have waited longest, until they fail with "database is locked". The queue only
decides whose turn it is. SQLite's own lock still protects the data, also from programs that do not queue.
"""

import fcntl
import os
import re
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

_WRITES = re.compile(r"\s*(BEGIN|INSERT|UPDATE|DELETE|REPLACE|VACUUM)\b", re.IGNORECASE)
_POLL_SECONDS = 0.001


class WriteQueue:
    """A first-come, first-served lock for the writers of one database, across threads and processes.

    Threads wait in a queue within their process. The first of them then competes with the other
    processes through two file locks, which the operating system releases if a process dies.
    """

    def __init__(self, database: str) -> None:
        self._threads: deque[threading.Event] = deque()
        self._threads_lock = threading.Lock()
        self._next_file = os.open(f"{database}-next.lock", os.O_RDONLY | os.O_CREAT, 0o600)
        self._writer_file = os.open(f"{database}-writer.lock", os.O_RDONLY | os.O_CREAT, 0o600)

    def acquire(self, timeout: float) -> ExitStack:
        """Wait for the right to write. Close the result, or use it in a `with`, to release it."""
        deadline = time.monotonic() + timeout
        with ExitStack() as held:
            waiter = self._join()
            held.callback(self._leave, waiter)
            if not waiter.wait(timeout):
                raise sqlite3.OperationalError("database is locked")
            # A waiting process holds the first lock, so the one that just wrote cannot go again before it.
            _lock_file(self._next_file, deadline)
            try:
                held.callback(fcntl.flock, self._writer_file, fcntl.LOCK_UN)
                _lock_file(self._writer_file, deadline)
            finally:
                fcntl.flock(self._next_file, fcntl.LOCK_UN)
            return held.pop_all()

    def _join(self) -> threading.Event:
        waiter = threading.Event()
        with self._threads_lock:
            self._threads.append(waiter)
            self._threads[0].set()
        return waiter

    def _leave(self, waiter: threading.Event) -> None:
        with self._threads_lock:
            self._threads.remove(waiter)
            if self._threads:
                self._threads[0].set()


def _lock_file(file: int, deadline: float) -> None:
    # It polls because a blocking flock has no timeout.
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("database is locked") from None
            time.sleep(_POLL_SECONDS)


@cache
def _queue_for(database: str, process_id: int) -> WriteQueue:
    """A forked process needs a queue of its own, as inherited files would share their locks."""
    return WriteQueue(database)


class QueuedConnection(sqlite3.Connection):
    def __init__(self, database: str, *, timeout: float, **options: Any) -> None:
        super().__init__(database, timeout=timeout, **options)
        self._queue = _queue_for(database, os.getpid())
        self._timeout = timeout
        self._held: ExitStack | None = None

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return super().cursor(_queued_cursor_class(factory))

    def commit(self) -> None:
        self.run(super().commit)

    def rollback(self) -> None:
        self.run(super().rollback)

    def close(self) -> None:
        super().close()
        self._release()

    def run(self, action: Callable[[], Any], sql: str = "") -> Any:
        """Run a statement. A write first joins the queue, and leaves it once no transaction is open."""
        if self._held is None and _WRITES.match(sql):
            self._held = self._queue.acquire(self._timeout)
        try:
            return action()
        finally:
            if self._held is not None and not self.in_transaction:
                self._release()

    def _release(self) -> None:
        if self._held is not None:
            self._held.close()
            self._held = None


@cache
def _queued_cursor_class(base: Any) -> Any:
    """Django brings its own cursor class, so ours is derived from whichever is asked for."""

    class QueuedCursor(base):
        def execute(self, sql: str, *arguments: Any) -> Any:
            return self.connection.run(partial(super().execute, sql, *arguments), sql)

        def executemany(self, sql: str, *arguments: Any) -> Any:
            return self.connection.run(partial(super().executemany, sql, *arguments), sql)

    return QueuedCursor
