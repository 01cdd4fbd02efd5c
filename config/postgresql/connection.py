"""The psycopg connection that the pool opens."""

import math
import select
import sys
import time
from typing import Any, Self

import psycopg
from psycopg_pool import ConnectionPool

CHECK_SECONDS = 0.5


class PreparingConnection(psycopg.Connection[Any]):
    """Allows prepared statements, unless the connection goes through a pooler such as PgBouncer.

    In transaction mode, a pooler may run each transaction in a different server session, which does not
    have the statements that were prepared in the last one.
    """

    # When it last answered a check, on the monotonic clock.
    _checked_at = -math.inf

    @classmethod
    def connect(cls, *args: Any, **options: Any) -> Self:
        connection = super().connect(*args, **options)
        # At login a pooler announces a process id of its own making, so that cancel requests come to it.
        if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
            # A threshold that is never reached allows statements to be prepared on request (see
            # integrations.lib.db) but never automatically. Most queries need a plan for their own values.
            connection.prepare_threshold = sys.maxsize
        return connection

    def check(self) -> None:
        """Raise OperationalError if the connection is dead. Under load this seldom needs a round trip.

        A server that stops or crashes closes the connection, which makes its socket readable. One that
        vanishes without that is noticed by the next round trip, at most CHECK_SECONDS after the last.
        """
        waiting = select.poll()
        waiting.register(self.fileno(), select.POLLIN)
        if waiting.poll(0) or time.monotonic() - self._checked_at > CHECK_SECONDS:
            ConnectionPool.check_connection(self)
            self._checked_at = time.monotonic()
