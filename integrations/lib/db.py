"""Database helpers that work on both SQLite and PostgreSQL: named locks, raw queries and pooling."""

import hashlib
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections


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


def execute(sql: str, *arguments: Any) -> None:
    """Run raw SQL that returns no rows. See `rows`."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        _execute_prepared(cursor, sql, arguments)


def rows(sql: str, *arguments: Any) -> list[Any]:
    """Run raw SQL as a prepared statement and return all rows.

    Use the ORM instead, unless it cannot express the query or a benchmark shows that it is too slow.
    """
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        _execute_prepared(cursor, sql, arguments)
        return list(cursor.fetchall())


def _execute_prepared(cursor: Any, sql: str, arguments: tuple[Any, ...]) -> None:
    """Have psycopg prepare the statement, if the connection allows that. SQLite always does."""
    driver = cursor.connection
    usual = getattr(driver, "prepare_threshold", None)
    # A statement with many arguments rarely comes twice, and its plan would take up the server's memory.
    if usual is None or len(arguments) > 100:
        cursor.execute(sql, arguments)
        return
    driver.prepare_threshold = 0
    try:
        cursor.execute(sql, arguments)
    finally:
        driver.prepare_threshold = usual


def column(sql: str, *arguments: Any) -> list[Any]:
    """Like `rows`, but return only the first column."""
    return [row[0] for row in rows(sql, *arguments)]


def release() -> None:
    """Return this thread's connection to the pool. Call it before waiting for another server."""
    if "pool" in connection.settings_dict["OPTIONS"] and not connection.in_atomic_block:
        connection.close()
