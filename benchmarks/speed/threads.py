"""Measures how much slower the thread tools are with much stored mail, and with a long thread.

To try other sizes, or one database, run `python -m benchmarks.speed.threads --help`.
"""

import argparse
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from statistics import median
from typing import Any

from benchmarks.environment import environment, mailbox
from benchmarks.speed import copies, corpus
from benchmarks.speed.results import Result, growth_against_baseline
from benchmarks.speed.searching import CALLS, POLLED, STACKS, STORED
from benchmarks.table import print_table
from tests.support.calls import mail

LONG_THREAD = 2000
MAILBOXES = ["one@example.com", "two@example.com"]
SUBSCRIBER = "sender7@example.org"


def _milliseconds(call: Callable[[], Any]) -> float:
    """Return the median duration of a call, after one call to warm up."""
    times = []
    for _ in range(CALLS + 1):
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1000)
    return median(times[1:])


def _time_of(database: Any, number: str) -> str:
    """Return SQL for a time in the past that grows by a second with this integer expression."""
    if isinstance(database, sqlite3.Connection):
        return f"datetime(1600000000 + {number}, 'unixepoch')"
    return f"to_timestamp(1600000000 + {number})"


def build_threads(database: Any) -> None:
    """Make all threads anew. One in 50 is open and the rest are done. One in 20 has a label."""
    for table in ("threadaddress", "threadlabel", "thread"):
        database.execute(f"DELETE FROM inboxes_{table}")
    database.execute(
        "INSERT INTO inboxes_thread (inbox_id, uid, status, last_activity_at) "
        "SELECT inbox_id, thread_id, CASE WHEN min(id) % 50 = 0 THEN 'open' ELSE 'done' END, "
        "max(received_at) FROM inboxes_message GROUP BY inbox_id, thread_id ORDER BY min(id)"
    )
    database.execute(
        "INSERT INTO inboxes_threadlabel (thread_id, key, inbox_id, last_activity_at) "
        "SELECT id, 'bug', inbox_id, last_activity_at FROM inboxes_thread WHERE id % 20 = 0"
    )
    database.execute(
        "INSERT INTO inboxes_threadaddress (thread_id, address, agent_id) SELECT DISTINCT t.id, m.sender, 0 "
        "FROM inboxes_message m JOIN inboxes_thread t ON t.inbox_id = m.inbox_id AND t.uid = m.thread_id"
    )


def _calls(reader: Any, words: list[str]) -> dict[str, Callable[[], Any]]:
    """Return the calls to measure, by name. `words` are the mail's words, the most common first."""
    subscriber = reader.token(subscriber=SUBSCRIBER)
    lists = {
        "of two inboxes": (reader, {}),
        "of one inbox": (reader, {"inbox": MAILBOXES[0]}),
        "second page": (reader, {"cursor": reader.call("list_threads")["next_cursor"]}),
        "by status": (reader, {"status": "open", "automated": False}),
        "by label": (reader, {"label": "bug"}),
        "with a person": (reader, {"with": SUBSCRIBER}),
        "unread": (reader, {"unread_only": True}),
        "with a rare word": (reader, {"search": "n37"}),
        "with a word in one mail of 200": (reader, {"search": words[400]}),
        "with a common word": (reader, {"search": words[0]}),
        "with a common word, by status": (reader, {"search": words[0], "status": "open"}),
        "for a subscriber": (subscriber, {}),
        "for a subscriber, with a common word": (subscriber, {"search": words[0]}),
    }
    calls: dict[str, Callable[[], Any]] = {}
    for name, (caller, arguments) in lists.items():
        calls[f"`list_threads` {name}"] = call = partial(caller.call, "list_threads", **arguments)
        assert call()["threads"], name
    for name, caller in (("`read_thread`", reader), ("`read_thread` for a subscriber", subscriber)):
        calls[name] = partial(caller.call, "read_thread", id=caller.call("list_threads")["threads"][0]["id"])
    return calls


def _times(database: Any, reader: Any, words: list[str]) -> dict[str, float]:
    build_threads(database)
    reader.call("check_email")  # The first call after new mail creates the rows of the unread mail.
    if not isinstance(database, sqlite3.Connection):
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
    return {name: _milliseconds(call) for name, call in _calls(reader, words).items()}


def _thread_times(agent: Any, length: int) -> dict[str, float]:
    """Measure calls on a thread of this length, which is the latest of 20 in its inbox."""
    for _ in range(19):
        agent.receive(mail())
    agent.receive(mail(Message_ID=(first := f"<first-of-{length}@example.org>")))
    for _ in range(length - 1):
        agent.receive(mail(In_Reply_To=first))
    thread = agent.call("list_threads")["threads"][0]
    assert thread["count"] == length
    read = partial(agent.call, "read_thread", id=thread["id"])
    mails = [mail(In_Reply_To=first) for _ in range(CALLS + 1)]
    return {
        "`list_threads`": _milliseconds(partial(agent.call, "list_threads")),
        "`read_thread`": _milliseconds(read),
        "storing a mail": _milliseconds(lambda: agent.receive(mails.pop())),
    }


def _measure(name: str, polled: int, stored: int, length: int) -> Iterator[Result]:
    mails = list(corpus.mails(polled, words=20, files=False))
    counts = Counter(word for raw in mails for word in raw.decode().partition("\r\n\r\n")[2].split())
    words = [word for word, _ in counts.most_common()]
    with environment(STACKS[name]) as (product, dovecot), closing(copies.connect(product)) as database:
        product.web()
        for number, raw in enumerate(mails):
            dovecot.deliver(MAILBOXES[number * len(MAILBOXES) // polled], raw)
        settings = {"backfill": polled, "labels": ["bug"]}
        product.apply(inboxes=[mailbox(product, dovecot, box, name=box, **settings) for box in MAILBOXES])
        reader = product.agent(inboxes=MAILBOXES, key={"issues_tokens": True})
        product.run("poll", check=True)
        database.execute(f"UPDATE inboxes_message SET received_at = {_time_of(database, 'id')}")
        small = _times(database, reader, words)

        # As in the polled mail, every third copy answers the one before it.
        first_id = f"({copies.NEW_ID} - CASE WHEN m.id % 3 = 0 THEN 1 ELSE 0 END)"
        columns = {
            "thread_id": copies.uuid_of(database, first_id),
            "received_at": _time_of(database, copies.NEW_ID),
        }
        copies.multiply(database, polled, stored, **columns)
        for work, figure in _times(database, reader, words).items():
            described = f"{name}: {work}, with {stored:,} stored"
            yield growth_against_baseline(described, figure, small[work], "ms", f"with {polled:,}", 3)

        if not isinstance(database, sqlite3.Connection):
            database.execute(f"SELECT setval(pg_get_serial_sequence('inboxes_message', 'id'), {stored})")
        short = _thread_times(product.agent(), 2)
        for work, figure in _thread_times(product.agent(), length).items():
            described = f"{name}: {work}, with a thread of {length:,}"
            limit = 1.5 if work == "storing a mail" else 3
            yield growth_against_baseline(described, figure, short[work], "ms", "of 2", limit)


def growth(
    names: tuple[str, ...] = tuple(STACKS),
    polled: int = POLLED,
    stored: int = STORED,
    length: int = LONG_THREAD,
) -> Iterator[Result]:
    for name in names:
        yield from _measure(name, polled, stored, length)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=list(STACKS), default=list(STACKS))
    parser.add_argument("--polled", type=int, default=POLLED)
    parser.add_argument("--stored", type=int, default=STORED, help="a multiple of --polled")
    parser.add_argument("--length", type=int, default=LONG_THREAD, help="of the long thread")
    options = parser.parse_args()
    results = growth(tuple(options.databases), options.polled, options.stored, options.length)
    print_table(
        ["Work", "Mailward", "Compared with", "Target", "Holds"], (result.cells for result in results)
    )
