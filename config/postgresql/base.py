"""Django's PostgreSQL backend, with a quicker recovery of the pool after a restart of the database."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg import OperationalError
from psycopg_pool import ConnectionPool


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Take a working connection from the pool.

        CONN_HEALTH_CHECKS would do this too, but with a doubling pause after each dead connection.
        After a restart all of them are dead, and the pauses would use up a request's whole timeout.
        """
        if not self.pool:
            return super().get_new_connection(conn_params)
        for _ in range(self.pool.max_size + 1):
            connection = super().get_new_connection(conn_params)
            try:
                ConnectionPool.check_connection(connection)
            except OperationalError:
                connection.close()
                self.pool.putconn(connection)  # The pool replaces a closed connection.
            else:
                return connection
        raise OperationalError("The database closes every connection.")
