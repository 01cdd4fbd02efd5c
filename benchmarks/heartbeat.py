"""Checks that a worker that is busy with slow mailboxes still reports its heartbeat.

    python -m benchmarks.heartbeat [--command PATH_TO_MAILWARD]

Starts `mailward up` with more mailboxes than the poll worker has threads, all on a server that greets
and then stalls. From the first connection on, it reads `/healthz?full=1` and the heartbeat every second.
"""

import argparse
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import requests

from tests.support.product import Product
from tests.support.stalling_mailbox import StallingServer
from tests.support.waiting import until

MAILBOXES = 130
SECONDS = 110


def last_heartbeat(product: Product) -> str:
    [file] = Path(product.folder, "data").glob("*.sqlite3")
    with closing(sqlite3.connect(file)) as database:
        return str(database.execute("SELECT at FROM integrations_heartbeat WHERE part = 'poll'").fetchone())


def measure(product: Product, server: StallingServer) -> None:
    product.run("migrate", check=True)
    server.add_inboxes(product, MAILBOXES)
    product.up()
    until(lambda: server.clients, "the first poll", 120)
    started = changed = time.monotonic()
    previous, longest_gap, answers = last_heartbeat(product), 0.0, []
    while time.monotonic() - started < SECONDS:
        time.sleep(1)
        answers.append(requests.get(f"{product.url}/healthz?full=1", timeout=30).json()["down"])
        longest_gap = max(longest_gap, time.monotonic() - changed)
        if (latest := last_heartbeat(product)) != previous:
            previous, changed = latest, time.monotonic()
    down = sum("worker (poll)" in answer for answer in answers)
    print(f"Longest heartbeat gap: {longest_gap:.0f} s. Reported down in {down} of {len(answers)} probes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", help="the mailward program to measure")
    command = parser.parse_args().command
    with (
        StallingServer() as server,
        tempfile.TemporaryDirectory() as folder,
        Product(folder, command) as product,
    ):
        del product.env["MAILWARD_LEASE_SECONDS"]  # Measure with the default.
        measure(product, server)


if __name__ == "__main__":
    main()
