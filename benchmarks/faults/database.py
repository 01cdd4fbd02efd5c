"""Queries an installation's database over one connection, which is opened again after a crash.

The runs ask several times a second how far the work is. A new connection each time would cost PostgreSQL
more than the work itself.
"""

import threading
from contextlib import suppress
from typing import Any

import psycopg

_connections: dict[str, psycopg.Connection[Any]] = {}
_lock = threading.Lock()


def query(product: Any, sql: str, *arguments: Any) -> list[Any]:
    """Run SQL that is safe to repeat, and return any rows."""
    url = product.env["DATABASE_URL"]

    def rows() -> list[Any]:
        cursor = _connections[url].execute(sql, arguments or None)
        return cursor.fetchall() if cursor.description else []

    with _lock:
        if url in _connections:
            with suppress(psycopg.OperationalError):
                return rows()
            _connections.pop(url).close()
        _connections[url] = psycopg.connect(url, autocommit=True)
        return rows()
