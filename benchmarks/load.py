"""Loads `mailward up` on SQLite: slow clients, 32 busy clients, and a large config file.

python -m benchmarks.load [--command PATH] [--only slow busy apply] [--seconds N]
"""

import argparse
import os
import random
import re
import socket
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import requests
import tomli_w

from benchmarks.table import print_table
from tests.support.calls import OWNER, mail, unique
from tests.support.product import Product
from tests.support.waiting import until

Figures = Iterator[tuple[str, object]]
CLIENTS = 32
STORED_MAILS = 2000
AGENTS = 2000
TIMEOUT_SECONDS = 5
WORDS = [f"word{number}" for number in range(100)]


def megabytes(pids: list[int]) -> list[int]:
    """Return the resident memory of each process."""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return [round(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6) for status in statuses]


def timed(call: Callable[[], Any]) -> tuple[float, int]:
    """Return a call's duration in seconds, and its HTTP status. No response counts as status 599."""
    start = time.perf_counter()
    try:
        status = call().status_code
    except requests.RequestException:
        status = 599
    return time.perf_counter() - start, status


def slow_clients(product: Any, agent: Any) -> Figures:
    """Time `/healthz` while other clients hold connections open without making progress."""
    head = f"Host: localhost\r\nAuthorization: Bearer {agent.key}\r\n"
    agent.receive(mail(files={"large.txt": ("x" * 70 + "\n") * 100_000}))
    message = agent.call("read_email", id=agent.messages()[0]["id"])["message"]
    file = f"/api/v1/attachments/{message['attachments'][0]['id']}"
    assert len(agent.api("GET", file).content) > 7_000_000
    upload = f"POST /api/v1/tools/send_email HTTP/1.1\r\n{head}Content-Length: 1000000\r\n\r\n{{"
    for count, kind, request in [
        (40, "stalled uploads", upload),
        (400, "stalled uploads", upload),
        (400, "stalled headers", "GET /healthz HTTP/1.1\r\nHost: loc"),
        (40, "downloads of 7 MB that are not read", f"GET {file} HTTP/1.1\r\n{head}\r\n"),
    ]:
        with ExitStack() as clients:
            for _ in range(count):
                client = clients.enter_context(socket.create_connection(("127.0.0.1", product.port)))
                client.sendall(request.encode())
            time.sleep(4)
            seconds, status = timed(lambda: requests.get(f"{product.url}/healthz", timeout=TIMEOUT_SECONDS))
        answer = f"{seconds * 1000:.0f} ms" if status == 200 else f"no answer in {TIMEOUT_SECONDS} s"
        yield f"`/healthz` beside {count} {kind}", answer
        requests.get(f"{product.url}/healthz", timeout=60)


def busy_clients(product: Any, agent: Any, pids: list[int], seconds: int) -> Figures:
    """Measure latency and memory while many clients send, receive, read and search at once."""

    def push_mail(rng: random.Random) -> Any:
        # The first words are in most mails and the last in few, so searches find many different counts.
        body = " ".join(word for rank, word in enumerate(WORDS) if rng.random() > rank / len(WORDS))
        return agent.hook("inbound", mail(unique(), body), {"Content-Type": "message/rfc822"})

    with ThreadPoolExecutor(2) as senders:
        for response in senders.map(push_mail, map(random.Random, range(STORED_MAILS))):
            response.raise_for_status()
    ids = [message["id"] for message in agent.call("check_email", limit=50)["messages"]]
    calls: list[Callable[[random.Random], Any]] = [
        lambda rng: agent.try_send(),
        push_mail,
        lambda rng: agent.post("read_email", id=rng.choice(ids), mark_read=True),
        lambda rng: agent.post("check_email", query=" ".join(rng.sample(WORDS, 2)), unread_only=False),
    ]
    end = time.monotonic() + seconds

    def client(seed: int) -> list[tuple[float, int]]:
        rng, results = random.Random(seed), []
        while time.monotonic() < end:
            results.append(timed(lambda: rng.choice(calls)(rng)))
        return results

    memory = [megabytes(pids)]
    with ThreadPoolExecutor(CLIENTS) as clients:
        running = clients.map(client, range(CLIENTS))
        for _ in range(4):
            time.sleep(seconds / 4)
            memory.append(megabytes(pids))
        results = sorted(result for results in running for result in results)
    failed = Counter(status for _, status in results if status != 200)
    yield f"{CLIENTS} clients: calls in {seconds} s", len(results)
    yield "Answers other than 200", dict(failed) or 0
    for name, share in [("p50", 0.5), ("p99", 0.99), ("Slowest", 1)]:
        yield name, f"{results[round(share * (len(results) - 1))][0]:.2f} s"
    largest = memory[-1].index(max(memory[-1]))
    yield "Largest process, before and after each quarter", f"{[sample[largest] for sample in memory]} MB"


def large_apply(product: Any, agent: Any) -> Figures:
    """Measure how much applying a config file with thousands of agents delays sends."""
    keys = [product.secret(unique("key")) for _ in range(AGENTS)]
    database = Path(product.env["MAILWARD_DATA_DIR"]) / "mailward.sqlite3"
    for kind, limit in [("new", 20), ("unchanged", 20), ("changed", 30)]:
        shared = {"owner_email": OWNER, "integration": agent.name, "inboxes": [agent.name]}
        agents = [
            {"name": f"agent-{key}", **shared, "hourly_limit": limit, "keys": [{"name": "a", "key_env": key}]}
            for key in keys
        ]
        (product.folder / "large.toml").write_text(tomli_w.dumps({"agents": agents}))
        start, process, sends = time.perf_counter(), product.start("apply", "large.toml"), []
        while process.poll() is None:
            sends.append(timed(agent.try_send))
            time.sleep(0.1)
        took = time.perf_counter() - start
        with closing(sqlite3.connect(database)) as connection:
            stored = connection.execute(
                "SELECT count(*) FROM integrations_agent WHERE hourly_limit = ?", [limit]
            )
            assert (process.returncode, stored.fetchone()[0]) == (0, AGENTS), product.log.read_text()[-2000:]
        failed = sum(status != 200 for _, status in sends)
        yield (
            f"`apply` of {AGENTS:,} {kind} agents: the slowest send meanwhile",
            f"{max(sends)[0]:.1f} s, {failed} failed (the command: {took:.1f} s)",
        )


def measure(command: Path | None, part: str, seconds: int) -> Figures:
    defaults = {"MAILWARD_PROVIDER_TIMEOUT": "", "MAILWARD_LEASE_SECONDS": ""}
    with tempfile.TemporaryDirectory() as folder, Product(folder, command, **defaults) as product:
        up = product.up()
        agent = product.agent(hourly_limit=1_000_000)
        first = agent.send()["message_id"]
        until(lambda: agent.status(first) in ("sent", "delivered"), "the workers to start", 60)
        pids = product.family(up)
        if part == "slow":
            yield "Idle, all processes' resident memory", f"{sum(megabytes(pids))} MB"
            yield from slow_clients(product, agent)
        elif part == "busy":
            yield from busy_clients(product, agent, pids, seconds)
        else:
            yield from large_apply(product, agent)
        yield "Load average", f"{os.getloadavg()[0]:.1f}"


def main() -> None:
    parts = ["slow", "busy", "apply"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, help="the full path of another `mailward` to measure")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=int, default=60, help="how long the busy clients run")
    options = parser.parse_args()
    figures = (row for part in options.only for row in measure(options.command, part, options.seconds))
    print_table(["Measured", "Result"], figures)


if __name__ == "__main__":
    main()
