"""The psycopg connection that the pool opens."""

import sys
from typing import Any, Self

import psycopg


class PreparingConnection(psycopg.Connection[Any]):
    """Allows prepared statements, unless the connection goes through a pooler such as PgBouncer.

    In transaction mode, a pooler may run each transaction in a different server session, which does not
    have the statements that were prepared in the last one.
    """

    @classmethod
    def connect(cls, *args: Any, **options: Any) -> Self:
        connection = super().connect(*args, **options)
        # At login a pooler announces a process id of its own making, so that cancel requests come to it.
        if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
            # A threshold that is never reached allows statements to be prepared on request (see
            # integrations.lib.db) but never automatically. Most queries need a plan for their own values.
            connection.prepare_threshold = sys.maxsize
        return connection
