"""Locks, connections and plain queries, the same on SQLite and PostgreSQL."""

import hashlib
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from typing import Any

from django.db import connection


def lock(*names: str, shared: bool = False) -> None:
    """Hold these names, taken in the order given, until the current transaction ends.

    Shared holders keep out only those who are not.
    """
    assert connection.in_atomic_block
    if connection.vendor == "sqlite" or not names:  # There, a transaction already excludes all others.
        return
    keys = [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True) for name in names]
    take = "pg_advisory_xact_lock_shared(%s)" if shared else "pg_advisory_xact_lock(%s)"
    column("SELECT " + ", ".join([take] * len(keys)), *keys)


def rows(sql: str, *arguments: Any) -> list[Any]:
    """For the few look-ups that every call makes, which take longer to write and to plan than to run."""
    with connection.cursor() as cursor, _prepared(cursor.connection):
        cursor.execute(sql, arguments)
        return list(cursor.fetchall())


@contextmanager
def _prepared(driver_connection: Any) -> Iterator[None]:
    """Have psycopg prepare the statements in this block, if the connection allows prepared statements."""
    if connection.vendor == "sqlite" or driver_connection.prepare_threshold is None:
        yield
        return
    usual, driver_connection.prepare_threshold = driver_connection.prepare_threshold, 0
    try:
        yield
    finally:
        driver_connection.prepare_threshold = usual


def column(sql: str, *arguments: Any) -> list[Any]:
    return [row[0] for row in rows(sql, *arguments)]


def placeholders(values: Sized) -> str:
    """The placeholders of `IN (...)`."""
    return ", ".join(["%s"] * len(values)) or "NULL"


def release() -> None:
    """Hand this thread's connection back to the pool, before a wait for another server."""
    if "pool" in connection.settings_dict["OPTIONS"] and not connection.in_atomic_block:
        connection.close()
