"""Measures how much slower reading is with 1,000,000 stored mails than with 10,000."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from statistics import quantiles
from typing import Any

import requests

from benchmarks.environment import environment, mailbox, query
from benchmarks.speed import corpus
from benchmarks.speed.results import Result, growth_against_baseline
from tests.support.product import ADMIN_PASSWORD

POLLED, STORED = 10_000, 1_000_000
CALLS = 200


def _multiply(product: Any) -> None:
    """Copy the rows of the polled mail until STORED mails exist.

    Each copy gets its own ids. It leaves out the order number, so that this stays a rare word to search
    for.
    """
    fresh = "gen_random_uuid()"
    copy = {"message_id": "message_id + shift"}
    tables = {
        "inboxes_message": {
            "id": "id + shift", "uid": fresh, "identity": "md5(identity || shift)",
            "thread_id": "md5(thread_id::text || shift)::uuid", "received_at": "clock_timestamp()",
        },
        "inboxes_content": copy,
        "inboxes_words": {**copy, "words": r"regexp_replace(words, '\mn[0-9]+', 'copy')"},
        "activity_activity": {"id": "id + shift + 1000", "mail_id": fresh},
    }  # fmt: skip
    shifts = f"generate_series({POLLED}, {STORED - POLLED}, {POLLED}) AS shift"
    for table, changed in tables.items():
        described = "SELECT column_name FROM information_schema.columns WHERE table_name = %s"
        columns = [name for (name,) in query(product, described, table)]
        names = ", ".join(f'"{name}"' for name in columns)
        values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
        only = "WHERE type = 'message.received'" if table == "activity_activity" else ""
        query(
            product, f"INSERT INTO {table} ({names}) SELECT {values} FROM {shifts}, {table} {only} ORDER BY 1"
        )
    assert query(product, "SELECT count(*) FROM inboxes_message") == [(STORED,)]


def signed_in(url: str, username: str = "admin") -> requests.Session:
    session = requests.Session()
    session.get(f"{url}/admin/login/")
    login = {"username": username, "password": ADMIN_PASSWORD}
    session.post(f"{url}/admin/login/", {**login, "csrfmiddlewaretoken": session.cookies["csrftoken"]})
    return session


def _p95(call: Callable[[], Any]) -> float:
    """Return the 95th percentile of a call's duration in milliseconds, after 20 calls to warm up."""
    times = []
    for _ in range(CALLS + 20):
        start = time.perf_counter()
        assert call()
        times.append((time.perf_counter() - start) * 1000)
    return quantiles(times[20:], n=20)[-1]


def _times(product: Any, reader: Any, caught_up: Any) -> dict[str, float]:
    """Time each kind of read. `reader` has unread mail, and `caught_up` has none."""
    for agent in (reader, caught_up):
        agent.call("check_email")
    query(product, "DELETE FROM inboxes_unread WHERE agent_id = (SELECT max(id) FROM integrations_agent)")
    query(product, "VACUUM ANALYZE")
    query(product, "CHECKPOINT")
    ids = iter(query(product, "SELECT uid::text FROM inboxes_message ORDER BY random() LIMIT 1000"))
    orders, admin = count(0, 37), signed_in(product.url)
    calls: dict[str, Callable[[], Any]] = {
        "`check_email`": lambda: reader.call("check_email")["messages"],
        "`check_email`, everything read": lambda: not caught_up.call("check_email")["messages"],
        "Search for a rare word": lambda: reader.call("check_email", query=f"n{next(orders)}")["messages"],
        "`read_email`": lambda: reader.call("read_email", id=next(ids)[0]),
        "The admin's mail list": lambda: "Order n" in admin.get(f"{product.url}/admin/inboxes/message/").text,
    }
    return {name: _p95(call) for name, call in calls.items()}


def growth() -> Iterator[Result]:
    with environment() as (product, dovecot):
        product.kill(product.up())  # `up` creates the admin user.
        product.web()
        for raw in corpus.mails(POLLED, words=40, files=False):
            dovecot.deliver("box@example.com", raw)
        reader = product.agent(inbox=mailbox(product, dovecot, "box@example.com", backfill=POLLED))
        caught_up = product.agent(inboxes=[reader.name])
        product.run("poll", check=True)
        small = _times(product, reader, caught_up)
        _multiply(product)
        large = _times(product, reader, caught_up)
    for name, figure in large.items():
        yield growth_against_baseline(
            f"{name}, p95 with {STORED:,} stored", figure, small[name], "ms", f"with {POLLED:,}", 3
        )
