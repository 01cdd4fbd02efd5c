"""Measures how long a new mail waits while older mail is imported. The inbox uses IDLE and follows people.

Run it with `python -m benchmarks.history`.
"""

import argparse
import time
from contextlib import closing
from statistics import median
from typing import Any

from benchmarks.environment import environment, mailbox
from benchmarks.speed import copies, corpus
from benchmarks.table import print_table
from tests.support.calls import mail, unique

USER = "box@example.com"
QUIET_MAILS = 8
TIMEOUT_SECONDS = 600


def _number(database: Any, sql: str) -> int:
    return int(database.execute(sql).fetchall()[0][0])


def _wait_for(database: Any, rows: str) -> None:
    end = time.monotonic() + TIMEOUT_SECONDS
    while not _number(database, f"SELECT count(*) FROM {rows}"):
        assert time.monotonic() < end, rows
        time.sleep(0.05)


def _seconds_until_stored(dovecot: Any, database: Any) -> float:
    time.sleep(0.5)
    subject, newest = unique(), _number(database, "SELECT coalesce(max(id), 0) FROM inboxes_message")
    start = time.perf_counter()
    dovecot.deliver(USER, mail(subject))
    _wait_for(database, f"inboxes_message WHERE id > {newest} AND subject = '{subject}'")
    return time.perf_counter() - start


def _row(name: str, seconds: list[float]) -> list[str]:
    return [name, str(len(seconds)), f"{median(seconds):.2f} s", f"{max(seconds):.2f} s"]


def main(stack: str, count: int) -> None:
    with environment(stack) as (product, dovecot):
        for number, raw in enumerate(corpus.mails(count)):
            dovecot.deliver(USER, raw, time.time() - 60 * (count - number))
        product.up()
        inbox = mailbox(product, dovecot, USER, name="box", idle=True, sync="read", backfill=0)
        product.apply(inboxes=[inbox])
        product.run("poll", check=True)
        with closing(copies.connect(product)) as database:
            _seconds_until_stored(dovecot, database)  # This also waits for the IDLE connection.
            quiet = [_seconds_until_stored(dovecot, database) for _ in range(QUIET_MAILS)]
            product.apply(inboxes=[inbox | {"backfill": count}])
            _seconds_until_stored(dovecot, database)  # This mail's poll starts the import.
            _wait_for(database, "inboxes_historyimport")
            start, busy = time.perf_counter(), []
            while _number(database, "SELECT count(*) FROM inboxes_historyimport WHERE due_at IS NOT NULL"):
                assert time.perf_counter() < start + TIMEOUT_SECONDS
                busy.append(_seconds_until_stored(dovecot, database))
            took = time.perf_counter() - start
            assert _number(database, "SELECT count(*) FROM inboxes_message WHERE history") == count
    rows = [_row("No import", quiet), _row(f"Importing {count:,} mails, which took {took:.0f} s", busy)]
    print_table(["Meanwhile", "New mails", "Median wait", "Longest wait"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=["embedded", "production"], default="embedded")
    parser.add_argument("--mails", type=int, default=3000)
    options = parser.parse_args()
    main(options.stack, options.mails)
