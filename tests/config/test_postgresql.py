"""The pool of connections, against a PostgreSQL server that goes away and comes back."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db.utils import ConnectionHandler

from config.postgresql import connection as pooled
from tests.support.services import Postgres
from tests.support.waiting import until

pytestmark = pytest.mark.servers


def database_with_pool(server):
    address = {"NAME": "postgres", "USER": "mailward", "HOST": "127.0.0.1", "PORT": server.port}
    pool = {"min_size": 1, "max_size": 2, "timeout": 60, "reconnect_timeout": 0.2}
    pool["connection_class"] = pooled.PreparingConnection
    settings = {"ENGINE": "config.postgresql", **address, "OPTIONS": {"pool": pool}}
    return ConnectionHandler({"default": {}, "restarted": settings})["restarted"]


def test_a_caller_that_waits_through_an_outage_is_served_when_the_database_is_back(django_db_blocker, caplog):
    with Postgres() as server, django_db_blocker.unblock(), ThreadPoolExecutor(1) as caller:
        server.stop()
        database = database_with_pool(server)
        try:
            waiting = caller.submit(database.get_new_connection, {})
            until(lambda: "reconnection attempt" in caplog.text, "the pool to give an attempt up")

            server.start()

            with waiting.result() as connection:
                assert connection.execute("SELECT 1").fetchone() == (1,)
        finally:
            database.close_pool()


def test_a_restart_is_noticed_right_after_a_check(django_db_blocker, monkeypatch):
    monkeypatch.setattr(pooled, "CHECK_SECONDS", 3600)
    with Postgres() as server, django_db_blocker.unblock():
        database = database_with_pool(server)
        try:
            old = database.get_new_connection({})
            database.pool.putconn(old)
            server.stop()
            server.start()

            for _ in range(2):
                with database.get_new_connection({}) as connection:
                    assert connection.execute("SELECT 1").fetchone() == (1,)
            assert old.closed
        finally:
            database.close_pool()
