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
from pathlib import Path
from statistics import median
from typing import Any

import psycopg

from benchmarks.environment import environment, mailbox
from benchmarks.speed import corpus
from benchmarks.speed.results import Result, growth_against_baseline
from benchmarks.table import print_table

STACKS = {"SQLite": "embedded", "PostgreSQL": "production"}
POLLED, STORED = 10_000, 1_000_000
CALLS = 30
# As in inboxes.search.index, which cannot be imported without Django's settings.
_BLOCK_SIZES = (512, 16_384)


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


def _connect(product: Any) -> Any:
    if url := product.env.get("DATABASE_URL"):
        return psycopg.connect(url, autocommit=True)
    return sqlite3.connect(Path(product.env["MAILWARD_DATA_DIR"], "mailward.sqlite3"), isolation_level=None)


def _multiply(database: Any, polled: int, stored: int) -> None:
    """Copy the polled mail and its search entries in SQL, until `stored` mails exist.

    A copy leaves out the order number, so that this stays a rare word.
    """
    sqlite = isinstance(database, sqlite3.Connection)
    new_id = "(m.id + shift)"
    uuid = f"printf('%032x', {new_id})" if sqlite else f"lpad(to_hex({new_id}), 32, '0')::uuid"
    position = "instr" if sqlite else "strpos"
    without_blocks = f"substr(w.words, 1, {position}(w.words, ' block{_BLOCK_SIZES[0]}§') - 1)"
    blocks = " || ".join(f"' block{size}§' || ({new_id} / {size})" for size in _BLOCK_SIZES)
    copies = {
        "inboxes_message m": {"id": new_id, "uid": uuid, "thread_id": uuid, "identity": f"'c' || {new_id}"},
        "inboxes_words w": {
            "message_id": new_id,
            "words": f"replace({without_blocks}, substr(m.subject, 7), 'copy') || {blocks}",
            "ordered_words": "replace(w.ordered_words, substr(m.subject, 7), 'copy')",
        },
    }
    database.execute("PRAGMA cache_size = -500000" if sqlite else "SET session_replication_role = replica")
    if not sqlite:
        # Filling this index row by row would take most of the time.
        [(definition,)] = database.execute("SELECT pg_get_indexdef('inboxes_words_index'::regclass)")
        database.execute("DROP INDEX inboxes_words_index")
    database.execute("CREATE TEMPORARY TABLE shifts (shift bigint)")
    database.execute(
        "INSERT INTO shifts VALUES " + ", ".join(f"({n})" for n in range(polled, stored, polled))
    )
    for source, changed in copies.items():
        table, alias = source.split()
        columns = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        names = ", ".join(f'"{name}"' for name in columns)
        values = ", ".join(changed.get(name, f'{alias}."{name}"') for name in columns)
        database.execute(
            f"INSERT INTO {table} ({names}) SELECT {values} FROM shifts CROSS JOIN inboxes_message m "
            f"JOIN inboxes_words w ON w.message_id = m.id WHERE m.id <= {polled} ORDER BY shift, m.id"
        )
    if not sqlite:
        database.execute("SET maintenance_work_mem = '512MB'")
        database.execute(definition)
    assert list(database.execute("SELECT count(*) FROM inboxes_words")) == [(stored,)]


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
        with environment(STACKS[name]) as (product, dovecot), closing(_connect(product)) as database:
            product.web()
            for raw in mails:
                dovecot.deliver("box@example.com", raw)
            reader = product.agent(inbox=mailbox(product, dovecot, "box@example.com", backfill=polled))
            product.run("poll", check=True)
            small = _times(database, reader, searches)
            start = time.perf_counter()
            _multiply(database, polled, stored)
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
