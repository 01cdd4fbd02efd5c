"""Measures how much slower a claim is with many stored threads, most of which cannot be claimed."""

import argparse
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import Any

from benchmarks.environment import environment
from benchmarks.speed import copies
from benchmarks.speed.results import Result, growth_against_baseline
from benchmarks.speed.searching import CALLS, STACKS
from benchmarks.table import print_table
from tests.support.calls import mail

PASSED = "mx.example.com; dmarc=pass header.from=example.org"
# Each kind of claim: its arguments, and whether it finds a thread.
CLAIMS: dict[str, tuple[dict[str, Any], bool]] = {
    "a claim": ({}, True),
    "a claim by label": ({"label": "bug"}, True),
    "a claim of verified mail": ({"verified_only": True}, True),
    "a claim that finds nothing": ({"verified_only": True}, False),
}


def _add_threads(database: Any, count: int) -> None:
    """Copy the one stored mail into `count` threads: done, too old, given up, and open, in turn."""
    columns = [column[0] for column in database.execute("SELECT * FROM inboxes_message LIMIT 0").description]
    uuid = copies.uuid_of(database, "n")
    changed = {"id": "n", "uid": uuid, "thread_id": uuid, "identity": "'c' || n"}
    names = ", ".join(f'"{name}"' for name in columns)
    values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
    database.execute(
        f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
        f"INSERT INTO inboxes_message ({names}) SELECT {values} FROM numbers, inboxes_message WHERE id = 1"
    )
    long_ago = f"'{datetime.now(UTC) - timedelta(days=30):%Y-%m-%d %H:%M:%S}'"
    waiting_since = f"CASE id % 4 WHEN 0 THEN NULL WHEN 1 THEN {long_ago} ELSE received_at END"
    database.execute(
        "INSERT INTO inboxes_thread "
        "(inbox_id, uid, status, last_activity_at, open_since, unanswered_at, given_up_mail_id) "
        "SELECT inbox_id, thread_id, CASE id % 4 WHEN 0 THEN 'done' ELSE 'open' END, received_at, "
        f"{waiting_since}, {waiting_since}, CASE id % 4 WHEN 2 THEN id END FROM inboxes_message WHERE id > 1"
    )
    if not isinstance(database, sqlite3.Connection):
        database.execute(f"SELECT setval(pg_get_serial_sequence('inboxes_message', 'id'), {count})")
        database.execute("VACUUM ANALYZE")


def _milliseconds(agent: Any, arguments: dict[str, Any], finds_one: bool) -> float:
    """Return the median duration of a claim, after one call to warm up."""
    times = []
    for _ in range(CALLS + 1):
        start = time.perf_counter()
        result = agent.api("POST", "/api/v1/claims", arguments).json()
        times.append((time.perf_counter() - start) * 1000)
        assert bool(result["claim"]) == finds_one, result
    return median(times[1:])


def _times(stack: str, threads: int) -> dict[str, float]:
    with environment(stack) as (product, _), closing(copies.connect(product)) as database:
        product.web()
        inbox = {"labels": ["bug"], "trusted_authserv_id": "mx.example.com"}
        agent = product.agent(inbox=inbox, key={"issues_tokens": True})
        agent.receive(mail())
        _add_threads(database, threads)
        for _ in range(CALLS + 1):
            agent.receive(mail(Authentication_Results=PASSED))
            agent.receive(mail())
            [newest] = agent.call("check_email", unread_only=False, limit=1)["messages"]
            agent.call("update_thread", id=newest["id"], add_labels=["bug"])
        return {name: _milliseconds(agent, *claim) for name, claim in CLAIMS.items()}


def growth(names: list[str], few: int, many: int) -> Iterator[Result]:
    for name in names:
        small = _times(STACKS[name], few)
        for work, figure in _times(STACKS[name], many).items():
            described = f"{name}: {work}, with {many:,} threads"
            yield growth_against_baseline(described, figure, small[work], "ms", f"with {few:,}", 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=list(STACKS), default=list(STACKS))
    parser.add_argument("--few", type=int, default=10_000)
    parser.add_argument("--many", type=int, default=1_000_000)
    options = parser.parse_args()
    results = growth(options.databases, options.few, options.many)
    print_table(
        ["Work", "Mailward", "Compared with", "Target", "Holds"], (result.cells for result in results)
    )
