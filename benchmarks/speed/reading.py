"""Reading with 1,000,000 mails stored, beside the same with 10,000."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from statistics import quantiles
from typing import Any

import requests

from benchmarks.speed import corpus
from benchmarks.speed.lines import Line, grown
from benchmarks.stage import mailbox, query, stage
from tests.support.product import ADMIN_PASSWORD

POLLED, STORED = 10_000, 1_000_000
CALLS = 200


def _multiply(product: Any) -> None:
    """Copy the polled mail's rows. A copy has ids of its own, and lacks the order number, the rare word."""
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


def _signed_in(url: str) -> requests.Session:
    session = requests.Session()
    session.get(f"{url}/admin/login/")
    login = {"username": "admin", "password": ADMIN_PASSWORD}
    session.post(f"{url}/admin/login/", {**login, "csrfmiddlewaretoken": session.cookies["csrftoken"]})
    return session


def _p95(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(CALLS + 20):
        start = time.perf_counter()
        assert call()
        times.append((time.perf_counter() - start) * 1000)
    return quantiles(times[20:], n=20)[-1]


def _times(product: Any, reader: Any, done: Any) -> dict[str, float]:
    for agent in (reader, done):
        agent.call("check_email")
    query(product, "DELETE FROM inboxes_unread WHERE agent_id = (SELECT max(id) FROM integrations_agent)")
    query(product, "VACUUM ANALYZE")
    query(product, "CHECKPOINT")
    ids = iter(query(product, "SELECT uid::text FROM inboxes_message ORDER BY random() LIMIT 1000"))
    orders, admin = count(0, 37), _signed_in(product.url)
    calls: dict[str, Callable[[], Any]] = {
        "`check_email`": lambda: reader.call("check_email")["messages"],
        "`check_email`, everything read": lambda: not done.call("check_email")["messages"],
        "Search for a rare word": lambda: reader.call("check_email", query=f"n{next(orders)}")["messages"],
        "`read_email`": lambda: reader.call("read_email", id=next(ids)[0]),
        "The admin's mail list": lambda: "Order n" in admin.get(f"{product.url}/admin/inboxes/message/").text,
    }
    return {name: _p95(call) for name, call in calls.items()}


def growth() -> Iterator[Line]:
    with stage() as (product, dovecot):
        product.kill(product.up())  # For its admin.
        product.web()
        for raw in corpus.mails(POLLED, words=40, files=False):
            dovecot.deliver("box@example.com", raw)
        reader = product.agent(inbox=mailbox(product, dovecot, "box@example.com", backfill=POLLED))
        done = product.agent(inboxes=[reader.name])
        product.run("poll", check=True)
        small = _times(product, reader, done)
        _multiply(product)
        large = _times(product, reader, done)
    for name, figure in large.items():
        yield grown(f"{name}, p95 with {STORED:,} stored", figure, small[name], "ms", f"with {POLLED:,}", 3)
