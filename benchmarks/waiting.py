"""Times other calls while many calls wait for mail, and how soon a waiting call gets its mail.

Run it as `python -m benchmarks.waiting`. Rounds with and without waiting calls alternate, so that a change in
the machine's load affects both alike.
"""

import argparse
import json
import selectors
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from typing import Any

from benchmarks.table import print_table
from tests.support.calls import mail, unique
from tests.support.product import STACKS, installation
from tests.support.waiting import until

METRICS_TOKEN = unique("metrics")
MAIL_INTERVAL_SECONDS = 1.0


def waiting_calls(agent: Any) -> int:
    lines = agent.using(METRICS_TOKEN).api("GET", "/metrics").text.splitlines()
    return next(int(float(line.split()[1])) for line in lines if line.startswith("mailward_waiting_calls "))


@contextmanager
def waiting(agent: Any, searches: list[str]) -> Iterator[list[HTTPConnection]]:
    """Keep one call waiting for each search. They need no threads here, which would disturb the timing."""
    headers = {"Authorization": f"Bearer {agent.key}"}
    with ExitStack() as stack:
        clients = []
        for search in searches:
            client = stack.enter_context(closing(HTTPConnection(agent.url.removeprefix("http://"))))
            body = json.dumps({"search": search, "timeout_seconds": 55}).encode()
            client.request("POST", "/api/v1/tools/wait_for_email", body, headers)
            clients.append(client)
        until(lambda: waiting_calls(agent) == len(searches), "the calls to start waiting")
        yield clients
    until(lambda: waiting_calls(agent) == 0, "the calls to end")


def time_other_calls(agent: Any, seconds: float, with_mail: bool) -> list[float]:
    """Alternate between reading and sending, while mail that nobody waits for may arrive."""
    calls: list[Callable[[], object]] = [lambda: agent.call("check_email", limit=1), agent.send]
    durations: list[float] = []
    end, next_mail = time.monotonic() + seconds, 0.0
    while (now := time.monotonic()) < end:
        if with_mail and now >= next_mail:
            agent.receive(mail("Unrelated"))
            next_mail = now + MAIL_INTERVAL_SECONDS
        started = time.monotonic()
        calls[len(durations) % 2]()
        durations.append(time.monotonic() - started)
    return durations


def time_delivery(agent: Any, clients: list[HTTPConnection], subject: str) -> float:
    """Return the seconds from when a mail is stored until one of the calls returns it."""
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client.sock, selectors.EVENT_READ, client)
        agent.receive(mail(subject))
        stored = time.monotonic()
        [(ready, _)] = selector.select(60)
        seconds = time.monotonic() - stored
    [message] = json.load(ready.data.getresponse())["messages"]
    assert message["subject"] == subject
    return seconds


def p95(durations: list[float]) -> float:
    return statistics.quantiles(durations, n=20)[-1]


def measure(agent: Any, searches: list[str], with_mail: bool, rounds: int, seconds: float) -> list[object]:
    alone, beside, deliveries = [], [], []
    for _ in range(rounds):
        alone += time_other_calls(agent, seconds, with_mail)
        with waiting(agent, searches) as clients:
            beside += time_other_calls(agent, seconds, with_mail)
            # The last call's search is the last that the watcher checks.
            deliveries.append(time_delivery(agent, clients, searches[-1]))
    return [
        f"{p95(alone) * 1000:.1f} ms",
        f"{p95(beside) * 1000:.1f} ms",
        f"{p95(beside) / p95(alone) - 1:+.0%}",
        f"{max(deliveries):.2f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=STACKS, default="embedded")
    parser.add_argument("--waiters", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="of each measurement, at most 30")
    options = parser.parse_args()
    same = ["code"] * options.waiters
    different = [f"code{number}" for number in range(options.waiters)]
    cases = [
        ("A search each, no other mail", different, False),
        ("The same search, another mail each second", same, True),
        ("A search each, another mail each second", different, True),
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        installation(folder, options.stack, durable=True, MAILWARD_METRICS_TOKEN=METRICS_TOKEN) as product,
    ):
        product.up()
        agent = product.agent(hourly_limit=100_000)
        time_other_calls(agent, 2, with_mail=True)  # The first calls load code.
        rows = (
            [name, *measure(agent, searches, with_mail, options.rounds, options.seconds)]
            for name, searches, with_mail in cases
        )
        print_table(["Waiting calls", "p95 without", "p95 with", "Change", "Slowest delivery"], rows)


if __name__ == "__main__":
    main()
