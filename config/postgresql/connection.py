"""The psycopg connection that the pool opens."""

import sys
from typing import Any, Self

import psycopg


class PreparingConnection(psycopg.Connection[Any]):
    """Allows prepared statements, unless a pooler such as PgBouncer stands in between.

    In transaction mode a pooler gives each transaction another session, which lacks what the last prepared.
    """

    @classmethod
    def connect(cls, *args: Any, **options: Any) -> Self:
        connection = super().connect(*args, **options)
        # At login a pooler announces a process id of its own making, so that cancel requests come to it.
        if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
            # Never reached: most queries need a plan for their own values. See integrations.lib.db.rows.
            connection.prepare_threshold = sys.maxsize
        return connection
