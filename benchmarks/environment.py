"""Sets up what the benchmarks run on: the tests' real servers, but with PostgreSQL writing to disk."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from tests.support.dovecot import dovecot_server
from tests.support.product import installation
from tests.support.waiting import until

# Settings for Dovecot. By default each session has a process and an inotify instance of its own, and 1,000
# is too many of both.
MANY_IMAP_SESSIONS = """
service imap {
  client_limit = 50
  service_count = 0
  vsz_limit = 2G
}
"""
_IDLING = """
    SELECT count(*) FROM inboxes_idleconnection JOIN inboxes_inbox ON id = inbox_id
    WHERE state = 'connected' AND next_poll_at > now()
"""


@contextmanager
def environment(
    stack: str = "production", dovecot_config: str = "", **settings: str
) -> Iterator[tuple[Any, Any]]:
    """Yield a Mailward installation that is not started yet, and a Dovecot server that it may connect to."""
    with tempfile.TemporaryDirectory() as folder, dovecot_server(more_config=dovecot_config) as dovecot:
        trust = {"MAILWARD_CA_FILE": dovecot.ca_file, "MAILWARD_PRIVATE_HOSTS": dovecot.host}
        with installation(folder, stack, durable=True, **trust, **settings) as product:
            yield product, dovecot


def mailbox(product: Any, dovecot: Any, user: str, **more: Any) -> dict[str, Any]:
    """Return the config file's entry for an IMAP inbox on this Dovecot."""
    product.env["IMAP_PASSWORD"] = dovecot.password
    server = {"host": dovecot.host, "port": dovecot.port}
    return {"kind": "imap", **server, "username": user, "password_env": "IMAP_PASSWORD", **more}


def query(product: Any, sql: str, *arguments: Any) -> list[Any]:
    """Run SQL on the installation's PostgreSQL database, and return any rows."""
    with psycopg.connect(product.env["DATABASE_URL"], autocommit=True) as connection:
        cursor = connection.execute(sql, arguments or None)
        return cursor.fetchall() if cursor.description else []


def wait_for_idle(product: Any, mailboxes: int) -> None:
    """Wait until this many mailboxes have their IDLE connection and have been polled."""
    until(lambda: query(product, _IDLING) == [(mailboxes,)], "all IDLE connections", 600, pause=1)
