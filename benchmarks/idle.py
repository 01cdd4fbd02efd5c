"""Measures how soon new mail is stored while 1,000 mailboxes idle, and the memory that they take.

Run it as `python -m benchmarks.idle`. It exits with 1 if a target is missed.
"""

import argparse
import os
import random
import re
import sys
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import psycopg

from benchmarks.environment import MANY_IMAP_SESSIONS, environment, mailbox, query, wait_for_idle
from benchmarks.table import print_table
from tests.support.calls import mail
from tests.support.waiting import until

TARGET_SECONDS, TARGET_MEGABYTES = 2, 300
MAILS_PER_SECOND = 4
QUIET_SECONDS = 10


def _megabytes(pid: int) -> float:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _delays(product: Any, dovecot: Any, users: list[str], count: int) -> list[float]:
    """Deliver mail to random mailboxes. Return the seconds until another connection can see each stored."""
    choices, start = random.Random(1), time.monotonic()
    delivered: dict[str, float] = {}
    delays: dict[str, float] = {}
    with psycopg.connect(product.env["DATABASE_URL"], autocommit=True) as database:
        while len(delays) < count:
            assert time.monotonic() < start + count / MAILS_PER_SECOND + 60, f"only {len(delays)} were stored"
            if len(delivered) < min(count, (time.monotonic() - start) * MAILS_PER_SECOND):
                subject = f"Mail {len(delivered)}"
                delivered[subject] = time.monotonic()
                dovecot.deliver(choices.choice(users), mail(subject))
            for (subject,) in database.execute("SELECT subject FROM inboxes_message").fetchall():
                delays.setdefault(subject, time.monotonic() - delivered[subject])
            time.sleep(0.02)
    return list(delays.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mailboxes", type=int, default=1000)
    parser.add_argument("--mails", type=int, default=200)
    options = parser.parse_args()
    users = [f"box{number}@example.com" for number in range(options.mailboxes)]
    with environment("production", MANY_IMAP_SESSIONS, MAILWARD_LEASE_SECONDS="120") as (product, dovecot):
        worker = product.start("worker", "--only", "poll")
        until(lambda: query(product, "SELECT 1 FROM integrations_heartbeat"), "the worker")
        before = _megabytes(worker.pid)
        keys = {"idle": True, "poll_interval_minutes": 1440}
        product.apply(inboxes=[mailbox(product, dovecot, user, name=user, **keys) for user in users])
        start = time.monotonic()
        wait_for_idle(product, len(users))
        connecting = time.monotonic() - start

        cpu = _cpu_seconds(worker.pid)
        time.sleep(QUIET_SECONDS)
        cpu = (_cpu_seconds(worker.pid) - cpu) / QUIET_SECONDS
        delays = _delays(product, dovecot, users, options.mails)
        added, p95 = _megabytes(worker.pid) - before, quantiles(delays, n=20)[-1]
        load = os.getloadavg()[0]
    print_table(
        ["Measured", "Result"],
        [
            [f"All {len(users):,} are connected and polled after", f"{connecting:.0f} s"],
            [
                "From delivery until stored: p50, p95, slowest",
                f"{median(delays):.2f}, {p95:.2f}, {max(delays):.2f} s",
            ],
            ["The poll worker's memory: before, and added", f"{before:.0f} MB, {added:.0f} MB"],
            ["The poll worker's CPU while no mail comes", f"{cpu:.1%} of a core"],
            ["Load average at the end", f"{load:.1f}"],
        ],
    )
    sys.exit(0 if p95 <= TARGET_SECONDS and added < TARGET_MEGABYTES else 1)


if __name__ == "__main__":
    main()
