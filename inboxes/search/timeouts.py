"""Stops a search that takes too long, so that it cannot occupy a thread and the database for minutes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection, transaction

from integrations.lib.errors import Refusal

MAX_SECONDS = 10.0
# SQLite checks the clock after this many of its instructions, which is about every millisecond.
_SQLITE_INSTRUCTIONS = 50_000


@contextmanager
def time_limit() -> Iterator[None]:
    """Raise a Refusal if a query in this block takes more than MAX_SECONDS. Use it only for reading."""
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with _sqlite_limit(deadline) if connection.vendor == "sqlite" else _postgresql_limit():
            yield
    except OperationalError:
        if time.monotonic() < deadline:
            raise
        raise Refusal(
            "invalid_arguments",
            f"This search was stopped, because it took more than {MAX_SECONDS:g} seconds.",
            hint="Add a rarer word, `from:` or `newer_than:`, or use fewer phrases.",
        ) from None


@contextmanager
def _sqlite_limit(deadline: float) -> Iterator[None]:
    connection.ensure_connection()
    sqlite = connection.connection
    sqlite.set_progress_handler(lambda: time.monotonic() > deadline, _SQLITE_INSTRUCTIONS)
    try:
        yield
    finally:
        sqlite.set_progress_handler(None, 0)


@contextmanager
def _postgresql_limit() -> Iterator[None]:
    with transaction.atomic(), connection.cursor() as cursor:
        # Compiling a long search (JIT) takes longer than running it, and the timeout cannot interrupt that.
        cursor.execute(
            "SELECT set_config('statement_timeout', %s, true), set_config('jit', 'off', true)",
            [f"{MAX_SECONDS * 1000:.0f}"],
        )
        yield
        # This undoes the settings, which would otherwise last until an outer transaction ends.
        transaction.set_rollback(True)
