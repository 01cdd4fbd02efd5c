"""Database helpers that work on both SQLite and PostgreSQL: named locks, raw queries and pooling."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection


def lock(*names: str, shared: bool = False) -> None:
    """Take advisory locks on these names, in the order given, until the current transaction ends.

    A shared lock blocks exclusive locks on the same name, but not other shared ones.
    """
    assert connection.in_atomic_block
    # On SQLite every transaction takes the write lock at BEGIN, so it already excludes all others.
    if connection.vendor == "sqlite" or not names:
        return
    keys = [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True) for name in names]
    take = "pg_advisory_xact_lock_shared(%s)" if shared else "pg_advisory_xact_lock(%s)"
    column("SELECT " + ", ".join([take] * len(keys)), *keys)


def rows(sql: str, *arguments: Any) -> list[Any]:
    """Run raw SQL as a prepared statement and return all rows.

    Use the ORM instead, unless it cannot express the query or a benchmark shows that it is too slow.
    """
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
    """Like `rows`, but return only the first column."""
    return [row[0] for row in rows(sql, *arguments)]


def release() -> None:
    """Return this thread's connection to the pool. Call it before waiting for another server."""
    if "pool" in connection.settings_dict["OPTIONS"] and not connection.in_atomic_block:
        connection.close()
