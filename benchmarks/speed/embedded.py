"""Measures the default (embedded) install: its start-up time, its memory, and its latency when idle."""

import base64
import random
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.environment import environment
from benchmarks.speed.results import Result, against_limit
from tests.support.calls import generate_secret, mail
from tests.support.http import Server
from tests.support.providers import FakeProvider
from tests.support.waiting import until

REPEATS = 20


def send_seconds(agent: Any, provider: Any) -> float:
    """Return the time from the start of a `send_email` call until the provider has the mail."""
    before, start = len(provider.sent), time.time()
    agent.send()
    return float(until(lambda: provider.sent[before:], "the mail to leave")[0].at - start)


def _listener_seconds(agent: Any, endpoint: Any) -> float:
    """Return the time from pushing a mail until the listener receives its webhook."""
    before, start = len(endpoint.requests), time.time()
    agent.receive(mail())
    return float(until(lambda: endpoint.requests[before:], "the webhook")[0].at - start)


def _megabytes(pids: list[int], field: str) -> list[float]:
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return [int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6 for status in statuses]


def default_install() -> Iterator[Result]:
    defaults = {"MAILWARD_PROVIDER_TIMEOUT": "", "MAILWARD_LEASE_SECONDS": ""}
    with (
        FakeProvider() as provider,
        Server() as endpoint,
        environment("embedded", **defaults) as (product, _),
    ):
        start = time.perf_counter()
        up = product.up(first_start=True)
        yield against_limit("Embedded: the first `up` answers after", time.perf_counter() - start, 20, "s")
        time.sleep(15)
        pids = product.family(up)
        yield against_limit(
            "Embedded: idle, all processes' resident memory", sum(_megabytes(pids, "VmRSS")), 350, "MB"
        )

        agent = product.agent(provider, {"provider": "resend"}, hourly_limit=100)
        slowest = max(send_seconds(agent, provider) for _ in range(REPEATS))
        yield against_limit(f"Embedded: from call to provider, slowest of {REPEATS}", slowest, 2, "s")
        secret = product.secret(generate_secret())
        product.apply(listeners=[{"name": "app", "url": endpoint.url, "secret_env": secret}])
        slowest = max(_listener_seconds(agent, endpoint) for _ in range(REPEATS))
        yield against_limit(f"Embedded: from pushed mail to listener, slowest of {REPEATS}", slowest, 2, "s")

        before = _megabytes(pids, "VmRSS")
        file = {"filename": "a.pdf", "content": base64.b64encode(random.randbytes(25 << 20)).decode()}
        agent.wait_for(agent.send(attachments=[file])["message_id"], "sent")
        added = max(peak - idle for peak, idle in zip(_megabytes(pids, "VmHWM"), before, strict=True))
        yield against_limit("Embedded: the most that a 25 MiB send adds to one process", added, 250, "MB")
