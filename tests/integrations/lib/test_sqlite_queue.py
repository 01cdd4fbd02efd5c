"""SQLite's writers are served in order of arrival, across threads and processes."""

import fcntl
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection, transaction

from integrations.lib.sqlite import QueuedConnection, WriteQueue
from tests.support.waiting import until


@pytest.fixture
def path(tmp_path):
    path = str(tmp_path / "test.sqlite3")
    with connect(path) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE writes (writer UNIQUE)")
    return path


def connect(path, timeout=30):
    return closing(sqlite3.connect(path, factory=QueuedConnection, timeout=timeout, isolation_level=None))


def write(path, writer, timeout=30):
    with connect(path, timeout) as database:
        database.cursor().execute("INSERT INTO writes VALUES (?)", [writer])


def is_locked(name):
    with open(name) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_threads_write_in_the_order_they_came(path):
    with ThreadPoolExecutor(10) as threads, connect(path) as first:
        first.cursor().execute("BEGIN IMMEDIATE")
        for writer in range(10):
            threads.submit(write, path, writer)
            until(lambda writer=writer: len(first._queue._threads) == writer + 2, "the writer to queue")
        first.commit()
        write(path, 10)
        assert first.execute("SELECT writer FROM writes ORDER BY rowid").fetchall() == [
            (n,) for n in range(11)
        ]


def test_a_process_cannot_write_twice_while_another_waits(path):
    # File locks tell two queues apart just as they do two processes.
    busy, other, order = WriteQueue(path), WriteQueue(path), []

    def acquire_and_note(queue):
        with queue.acquire(30):
            order.append(queue)

    with ThreadPoolExecutor() as threads:
        with busy.acquire(30):
            threads.submit(acquire_and_note, other)
            until(lambda: is_locked(f"{path}-next.lock"), "the other process to wait")
        acquire_and_note(busy)
    assert order == [other, busy]


@pytest.mark.parametrize("end", ["commit", "rollback", "close"])
def test_a_transaction_keeps_out_writers_but_not_readers_until_it_ends(path, end):
    with connect(path) as first, connect(path, timeout=0.01) as reader:
        first.cursor().execute("BEGIN IMMEDIATE")
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            write(path, 1, timeout=0.01)
        assert reader.cursor().execute("SELECT count(*) FROM writes").fetchone() == (0,)
        getattr(first, end)()
        write(path, 1, timeout=0.01)


def test_a_failed_write_and_a_timeout_leave_no_lock_behind(path):
    with connect(path) as database:
        with pytest.raises(sqlite3.IntegrityError):
            database.cursor().executemany("INSERT INTO writes VALUES (?)", [[1], [1]])
        with WriteQueue(path).acquire(0), pytest.raises(sqlite3.OperationalError, match="locked"):
            write(path, 2, timeout=0.01)
        write(path, 2, timeout=0.01)


def test_djangos_transactions_queue(database):
    lock_file = f"{connection.settings_dict['NAME']}-writer.lock"
    with transaction.atomic():
        # PostgreSQL needs no such queue.
        assert connection.vendor == "postgresql" or is_locked(lock_file)
    assert connection.vendor == "postgresql" or not is_locked(lock_file)
