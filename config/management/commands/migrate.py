"""Django's `migrate`, made faster for a large SQLite database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.commands import migrate
from django.db import connection

CACHE_KILOBYTES = 64_000


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        if connection.vendor != "sqlite":
            super().handle(*args, **options)
            return
        with _larger_cache(), one_foreign_key_check():
            super().handle(*args, **options)


@contextmanager
def _larger_cache() -> Iterator[None]:
    """With the usual small cache, filling an index would write the same pages to disk again and again."""
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA cache_size").fetchone()
        cursor.execute(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA cache_size = {usual}")


@contextmanager
def one_foreign_key_check() -> Iterator[None]:
    """Check the foreign keys once, at the end, if any migration has run.

    Django would check them after every migration, and each check reads all stored mail.
    """
    postponed = False

    def postpone(action: int, name: str | None, *details: str | None) -> int:
        nonlocal postponed
        if action == sqlite3.SQLITE_PRAGMA and name == "foreign_key_check":
            postponed = True
            return sqlite3.SQLITE_IGNORE
        return sqlite3.SQLITE_OK

    connection.ensure_connection()
    database = connection.connection
    database.set_authorizer(postpone)
    try:
        yield
    finally:
        database.set_authorizer(None)
    if postponed:
        connection.check_constraints()
