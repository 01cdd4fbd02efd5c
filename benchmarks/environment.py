"""What the benchmarks run on: the tests' real servers, with PostgreSQL writing to disk."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from tests.support.dovecot import dovecot_server
from tests.support.product import installation


@contextmanager
def stage(stack: str = "production", **settings: str) -> Iterator[tuple[Any, Any]]:
    """An installation that is not yet started, and a Dovecot that it may reach."""
    with tempfile.TemporaryDirectory() as folder, dovecot_server() as dovecot:
        trust = {"MAILWARD_CA_FILE": dovecot.ca_file, "MAILWARD_PRIVATE_HOSTS": dovecot.host}
        with installation(folder, stack, durable=True, **trust, **settings) as product:
            yield product, dovecot


def mailbox(product: Any, dovecot: Any, user: str, **more: Any) -> dict[str, Any]:
    """The config of an IMAP inbox."""
    product.env["IMAP_PASSWORD"] = dovecot.password
    place = {"host": dovecot.host, "port": dovecot.port}
    return {"kind": "imap", **place, "username": user, "password_env": "IMAP_PASSWORD", **more}


def query(product: Any, sql: str, *arguments: Any) -> list[Any]:
    with psycopg.connect(product.env["DATABASE_URL"], autocommit=True) as connection:
        cursor = connection.execute(sql, arguments or None)
        return cursor.fetchall() if cursor.description else []
