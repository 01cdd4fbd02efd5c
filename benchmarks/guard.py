"""Measures what the guard adds to a read and to a send, and whether its state grows with the inbox."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed import copies
from benchmarks.speed.results import Result, growth_against_baseline
from benchmarks.speed.searching import STACKS
from benchmarks.table import print_table
from tests.support.calls import ADA, mail
from tests.support.product import installation

LINK = "https://shop.example.org/orders/77"
TEXT = (
    "Hello Ada,\n\nThank you for your patience. Your order left our warehouse this morning, and should "
    "reach you by Thursday. If the parcel is damaged, keep the packaging and send us a picture, so that we "
    "can claim it from the carrier.\n\nThe terms are at https://help.example.com/returns.\n\nKind regards"
)

# Each kind of work: the most that the guard may multiply its time by, and one call, given a mail's id.
WORK: dict[str, tuple[float, Callable[[Any, str], object]]] = {
    "read_email, a mail that is new to the key": (1.1, lambda agent, id: agent.call("read_email", id=id)),
    "read_thread, a mail read before": (1.1, lambda agent, id: agent.call("read_thread", id=id)),
    "check_email, 10 mails read before": (1.1, lambda agent, _: agent.call("check_email")),
    "send_email": (1.2, lambda agent, _: agent.send(to=ADA, body_text=TEXT)),
    "reply_email, with a link from the mail": (
        1.2,
        lambda agent, id: agent.call("reply_email", id=id, body_text=f"{TEXT}\n{LINK}"),
    ),
}


def _agent(product: Any, guard: str, mails: int) -> tuple[Any, list[str]]:
    """Return an agent that has read nothing, and the ids of its mail."""
    agent = product.agent(
        key={"issues_tokens": True},
        guard=guard,
        allowlist=["*"],
        hourly_limit=100_000,
        trusted_hosts=["help.example.com"],
    )
    for number in range(mails):
        agent.receive(mail(f"Order {number}", f"Where is my order? See {LINK}."))
    return agent, [message["id"] for message in agent.token(subscriber=ADA).messages()]


def overhead(name: str, calls: int) -> Iterator[Result]:
    """Time the web process alone. The two agents take turns, so that other load affects both alike."""
    with TemporaryDirectory() as folder, installation(folder, STACKS[name], durable=True) as product:
        product.web()
        agents = {guard: _agent(product, guard, calls) for guard in ("off", "refuse")}
        for work, (limit, call) in WORK.items():
            times: dict[str, list[float]] = {guard: [] for guard in agents}
            for number in range(calls):
                for guard in sorted(agents, reverse=bool(number % 2)):
                    agent, ids = agents[guard]
                    start = time.perf_counter()
                    call(agent, ids[number])
                    times[guard].append((time.perf_counter() - start) * 1000)
            on, off = median(times["refuse"]), median(times["off"])
            yield growth_against_baseline(f"{name}: {work}", on, off, "ms", "guard off", limit)


def _state_bytes(name: str, mails: int) -> int:
    """Return the size of a key's audience, as text, once the key has listed every mail."""
    with TemporaryDirectory() as folder, installation(folder, STACKS[name]) as product:
        product.web()
        agent, ids = _agent(product, "refuse", 50)
        with closing(copies.connect(product)) as database:
            copies.multiply(database, len(ids), mails)
            assert len(agent.messages(unread_only=False)) == mails
            rows = database.execute("SELECT * FROM email_tools_audience WHERE key_id IS NOT NULL").fetchall()
    return sum(len(str(value)) for row in rows for value in row)


def results(name: str, calls: int, few: int, many: int) -> Iterator[Result]:
    yield from overhead(name, calls)
    large, small = _state_bytes(name, many), _state_bytes(name, few)
    # The ids in it may have more digits in a larger inbox.
    work = f"{name}: a key's state after it listed {many:,} mails"
    yield growth_against_baseline(work, large / 1000, small / 1000, "kB", f"after {few:,}", 1.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=list(STACKS), default=list(STACKS))
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--few", type=int, default=1_000)
    parser.add_argument("--many", type=int, default=20_000)
    options = parser.parse_args()
    print_table(
        ["Work", "Mailward", "Compared with", "Target", "Holds"],
        (
            result.cells
            for name in options.databases
            for result in results(name, options.calls, options.few, options.many)
        ),
    )
