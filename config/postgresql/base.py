"""Django's PostgreSQL backend, with a quicker recovery of the pool after a restart of the database."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg import OperationalError
from psycopg_pool import ConnectionPool


def _keep_trying(pool: ConnectionPool) -> None:
    """Start another attempt to connect, if the pool has given one up while a caller is waiting.

    The pool itself tries again only for the next caller. Those who wait already would run into their
    timeout, although the database is back.
    """
    if pool.get_stats()["requests_waiting"]:
        pool.check()


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if pool_options := self.settings_dict["OPTIONS"].get("pool"):
            pool_options["reconnect_failed"] = _keep_trying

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
                connection.check()
            except OperationalError:
                connection.close()
                self.pool.putconn(connection)  # The pool replaces a closed connection.
            else:
                return connection
        raise OperationalError("The database closes every connection.")
