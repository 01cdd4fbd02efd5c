"""Counts the log rows that a flood of refused calls writes, and the attempts made on a failing listener.

Run it as `python -m benchmarks.floods`. `--command` points it at another release's `mailward`.
"""

import argparse
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from benchmarks.table import print_table
from tests.support.calls import generate_secret, mail
from tests.support.http import Reply, Server
from tests.support.product import Product
from tests.support.waiting import until

CLIENTS = 4


def refused_caller(product: Any, agent: Any, calls: int) -> list[tuple[str, object]]:
    """Make many calls that the policy refuses, and count the log rows that they leave."""
    with ThreadPoolExecutor(CLIENTS) as clients:
        answers = list(clients.map(lambda _: agent.try_send(to="stranger@example.net"), range(calls)))
    refused = sum(answer.status_code == 403 for answer in answers)
    [database] = (product.folder / "data").glob("*.sqlite3")
    with closing(sqlite3.connect(database)) as connection:
        [(rows,)] = connection.execute("SELECT COUNT(*) FROM activity_activity WHERE type = 'email.refused'")
    return [("Refused calls", refused), ("Log rows for them", rows)]


def dead_listener(product: Any, agent: Any, mails: int, outage_seconds: int) -> list[tuple[str, object]]:
    """Receive mail while a listener answers 503, then time how long its backlog takes once it recovers."""
    with Server() as receiver:
        receiver.routes["/"] = Reply(503)
        secret = product.secret(generate_secret())
        product.apply(listeners=[{"name": "dead", "url": receiver.url, "secret_env": secret}])
        started = time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(lambda number: agent.receive(mail(f"Mail {number}")), range(mails)))
        time.sleep(max(outage_seconds - (time.monotonic() - started), 0))

        failed, recovered = len(receiver.requests), time.monotonic()
        receiver.routes["/"] = Reply(200)

        def all_delivered() -> bool:
            return len({request.headers["webhook-id"] for request in receiver.requests[failed:]}) == mails

        until(all_delivered, "the backlog to drain", seconds=600, pause=0.5)
        return [
            ("Mails", mails),
            ("Seconds of outage", round(recovered - started)),
            ("Attempts during it", failed),
            ("Seconds from recovery to the last delivery", round(time.monotonic() - recovered)),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", help="the `mailward` to measure; by default the one beside this Python")
    parser.add_argument("--calls", type=int, default=500)
    parser.add_argument("--mails", type=int, default=500)
    parser.add_argument("--outage-seconds", type=int, default=45)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Product(folder, options.command, MAILWARD_LEASE_SECONDS="120") as product,
    ):
        product.up()
        agent = product.agent()
        figures = refused_caller(product, agent, options.calls)
        figures += dead_listener(product, agent, options.mails, options.outage_seconds)
    print_table(["Figure", "Value"], figures)


if __name__ == "__main__":
    main()
