"""Measures how much slower `search` is with 1,000,000 stored mails than with 10,000, on both databases.

To try other sizes, or one database, run `python -m benchmarks.speed.searching --help`.
"""

import argparse
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any

from benchmarks.environment import environment, mailbox
from benchmarks.speed import copies, corpus
from benchmarks.speed.results import Result, growth_against_baseline
from benchmarks.table import print_table

STACKS = {"SQLite": "embedded", "PostgreSQL": "production"}
POLLED, STORED = 10_000, 1_000_000
CALLS = 30


@dataclass(frozen=True)
class Search:
    name: str
    text: str
    has_target: bool = True


def _searches(mails: list[bytes]) -> list[Search]:
    bodies = [raw.decode().partition("\r\n\r\n")[2].split() for raw in mails]
    ranked = [word for word, _ in Counter(word for body in bodies for word in body).most_common()]
    pairs = Counter(pair for body in bodies for pair in pairwise(body))
    rare_pair = next(pair for pair in pairwise(ranked[10:]) if pairs[pair] == 1)
    return [
        Search("a rare word", "n37"),
        Search("a word in one mail of 200", ranked[400]),
        Search("a common word", ranked[0]),
        Search("a phrase", f'"{ranked[1]} {ranked[2]}"'),
        Search("a common word with `from:`", f"{ranked[0]} from:sender7@example.org"),
        Search("a rare word with `from:`", "n37 from:example.org"),
        Search("a rare phrase of common words", f'"{" ".join(rare_pair)}"', has_target=False),
        Search("`OR` and `-word` with rare words", f'n37 OR "order n38" -{ranked[-1]}', has_target=False),
    ]


def _milliseconds(reader: Any, text: str) -> float:
    """Return the median duration of a search, after one call to warm up."""
    search = partial(reader.call, "check_email", search=text)
    assert search()["messages"], text
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        search()
        times.append((time.perf_counter() - start) * 1000)
    return median(times)


def _times(database: Any, reader: Any, searches: list[Search]) -> list[float]:
    reader.call("check_email")  # The first call after new mail creates the rows of the unread mail.
    if not isinstance(database, sqlite3.Connection):
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
    return [_milliseconds(reader, search.text) for search in searches]


def growth(
    names: tuple[str, ...] = tuple(STACKS), polled: int = POLLED, stored: int = STORED
) -> Iterator[Result]:
    mails = list(corpus.mails(polled, words=20, files=False))
    searches = _searches(mails)
    for name in names:
        with environment(STACKS[name]) as (product, dovecot), closing(copies.connect(product)) as database:
            product.web()
            for raw in mails:
                dovecot.deliver("box@example.com", raw)
            reader = product.agent(inbox=mailbox(product, dovecot, "box@example.com", backfill=polled))
            product.run("poll", check=True)
            small = _times(database, reader, searches)
            start = time.perf_counter()
            copies.multiply(database, polled, stored)
            sys.stderr.write(f"{name}: copying the mail took {time.perf_counter() - start:.0f} s\n")
            large = _times(database, reader, searches)
        for search, before, after in zip(searches, small, large, strict=True):
            work = f"{name}: `search` for {search.name}, with {stored:,} stored"
            result = growth_against_baseline(work, after, before, "ms", f"with {polled:,}", 3)
            yield result if search.has_target else Result(work, result.figure, result.compared_with)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=list(STACKS), default=list(STACKS))
    parser.add_argument("--polled", type=int, default=POLLED)
    parser.add_argument("--stored", type=int, default=STORED, help="a multiple of --polled")
    options = parser.parse_args()
    results = growth(tuple(options.databases), options.polled, options.stored)
    print_table(
        ["Work", "Mailward", "Compared with", "Target", "Holds"], (result.cells for result in results)
    )
