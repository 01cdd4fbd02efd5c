"""The pool of connections, against a PostgreSQL server that goes away and comes back."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db.utils import ConnectionHandler

from tests.support.services import Postgres
from tests.support.waiting import until


@pytest.mark.servers
def test_a_caller_that_waits_through_an_outage_is_served_when_the_database_is_back(django_db_blocker, caplog):
    with Postgres() as server, django_db_blocker.unblock(), ThreadPoolExecutor(1) as caller:
        server.stop()
        address = {"NAME": "postgres", "USER": "mailward", "HOST": "127.0.0.1", "PORT": server.port}
        pool = {"min_size": 1, "max_size": 2, "timeout": 60, "reconnect_timeout": 0.2}
        pooled = {"ENGINE": "config.postgresql", **address, "OPTIONS": {"pool": pool}}
        database = ConnectionHandler({"default": {}, "restarted": pooled})["restarted"]
        try:
            waiting = caller.submit(database.get_new_connection, {})
            until(lambda: "reconnection attempt" in caplog.text, "the pool to give an attempt up")

            server.start()

            with waiting.result() as connection:
                assert connection.execute("SELECT 1").fetchone() == (1,)
        finally:
            database.close_pool()
