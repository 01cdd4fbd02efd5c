"""Measures how long a send takes, from the call to the provider, while a person's mail is erased.

Run it with `python -m benchmarks.erasure`. On SQLite it also counts what is left of that mail in the files.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.speed import copies
from benchmarks.table import print_table
from tests.support.product import installation
from tests.support.providers import FakeProvider

MARKER = "zqmarker"
PERSON = f"{MARKER}@example.org"
QUIET_SENDS = 30
PAUSE_SECONDS = 0.1
TIMEOUT_SECONDS = 3600
MAILS_PER_COMMAND = 20_000

# Every eleventh mail is someone else's, and stays. Each thread has three mails.
_FILL = """
import random
from inboxes.ingest import Incoming, ingest
from inboxes.models import Inbox

inbox, rng = Inbox.objects.get(), random.Random({start})

def raw(number):
    word = "other" if number % 11 == 10 else "{marker}"
    text = " ".join(f"word{{rng.randrange(20000)}}" for _ in range(rng.randrange(20, 300)))
    return (
        f"From: {{word}}@example.org\\r\\nTo: support@example.com\\r\\nSubject: {{word}} {{number}}\\r\\n"
        f"Message-ID: <{{number}}@example.org>\\r\\nReferences: <thread{{number // 3}}@example.org>\\r\\n"
        f"Date: Mon, 1 Jan 2024 10:00:00 +0000\\r\\n\\r\\n{{word}} {{text}}"
    ).encode()

for first in range({start}, {end}, 200):
    ingest(inbox, [Incoming(raw(number)) for number in range(first, min(first + 200, {end}))])
"""
_ERASE = f"from email_tools.erasure import erase_address; erase_address('{PERSON}', 'benchmark')"


def _count(database: Any, table: str) -> int:
    return int(database.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0])


def _seconds_until_sent(agent: Any, provider: Any) -> float:
    time.sleep(PAUSE_SECONDS)
    before, start = len(provider.sent), time.perf_counter()
    agent.send()
    while len(provider.sent) == before:
        assert time.perf_counter() < start + 60
        time.sleep(0.002)
    return time.perf_counter() - start


def _row(name: str, seconds: list[float]) -> list[str]:
    return [name, f"{len(seconds):,}", f"{median(seconds):.2f} s", f"{max(seconds):.2f} s"]


def main(stack: str, count: int) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeProvider() as provider,
        installation(folder, stack, durable=True, MAILWARD_LEASE_SECONDS="120") as product,
    ):
        product.env["MAILWARD_PRIVATE_HOSTS"] = "127.0.0.1"
        agent = product.agent(provider, hourly_limit=1_000_000)
        total = count + count // 10
        for start in range(0, total, MAILS_PER_COMMAND):
            end = min(start + MAILS_PER_COMMAND, total)
            product.run("shell", "-c", _FILL.format(start=start, end=end, marker=MARKER), check=True)
        product.up()
        _seconds_until_sent(agent, provider)
        quiet = [_seconds_until_sent(agent, provider) for _ in range(QUIET_SENDS)]
        with closing(copies.connect(product)) as database:
            command, busy = product.start("shell", "-c", _ERASE), []
            while not _count(database, "inboxes_erasedaddress"):
                assert command.poll() in (None, 0), product.log.read_text()
                time.sleep(0.01)
            began = time.perf_counter()
            while _count(database, "email_tools_erasure"):
                assert time.perf_counter() < began + TIMEOUT_SECONDS
                busy.append(_seconds_until_sent(agent, provider))
            took = time.perf_counter() - began
            assert _count(database, "inboxes_message") == total - count
        erasing = f"Erasing {count:,} mails, which took {took:.0f} s"
        print_table(
            ["Meanwhile", "Sends", "Median", "Longest"], [_row("Nothing", quiet), _row(erasing, busy)]
        )
        if stack == "embedded":
            files = Path(product.env["MAILWARD_DATA_DIR"]).glob("mailward.sqlite3*")
            left = sum(path.read_bytes().count(MARKER.encode()) for path in files)
            print(f"\nThe person's name is left {left:,} times in SQLite's files.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=["embedded", "production"], default="embedded")
    parser.add_argument("--mails", type=int, default=100_000)
    options = parser.parse_args()
    main(options.stack, options.mails)
