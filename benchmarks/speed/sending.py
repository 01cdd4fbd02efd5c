"""Compares accepting calls with a bare DRF view, and draining the outbox with django-post_office."""

import http.client
import json
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.environment import environment, query
from benchmarks.peers.project import peer
from benchmarks.speed.results import Result, rate_against_peer
from tests.support.calls import FROM, OWNER, send_arguments
from tests.support.providers import FakeProvider
from tests.support.waiting import until

MAILS = 1000
CLIENTS = 8
ROUNDS = 3
PROVIDER_SECONDS = 0.1
# How many sends a worker has in flight for one Postmark account.
OUR_THREADS = 32
_QUEUE = f"""
from post_office import mail
one = dict(recipients=[{OWNER!r}], sender={FROM!r}, message="Hello")
mail.send_many([dict(one, subject=f"Mail {{number}}") for number in range({MAILS})])
"""


def _calls_a_second(port: int, key: str, count: int) -> float:
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def client(_: int) -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            for _ in range(count // CLIENTS):
                connection.request(
                    "POST", "/api/v1/tools/send_email", json.dumps(send_arguments()).encode(), headers
                )
                response = connection.getresponse()
                body = response.read()
                assert response.status == 200, body

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(client, range(CLIENTS)))
    return count / (time.perf_counter() - start)


def accept() -> Iterator[Result]:
    with FakeProvider() as provider, environment() as (product, _), peer(product) as project:
        product.web()
        key = product.agent(provider, hourly_limit=100_000).key
        project.command = str(Path(sys.executable).with_name("gunicorn"))
        same_concurrency = ["--workers", str(min(os.cpu_count() or 1, 4)), "--threads", "32"]
        project.start(
            "-b", f"127.0.0.1:{project.port}", *same_concurrency, "django.core.wsgi:get_wsgi_application()"
        )

        def warm() -> bool:
            with suppress(ConnectionError):
                return all(_calls_a_second(one.port, key, 200) for one in (product, project))
            return False

        until(warm, "both servers")
        rounds = [[_calls_a_second(one.port, key, MAILS) for one in (product, project)] for _ in range(5)]
    ours, theirs = map(median, zip(*rounds, strict=True))
    yield rate_against_peer(
        f"Accept `send_email`, {CLIENTS} clients", ours, "a DRF view that inserts a row", theirs, 0.45
    )


def _drained_a_second(provider: Any) -> float:
    """Return the mails sent per second, from the provider's first request to its last response."""
    assert len(provider.sent) == MAILS
    return float(MAILS / (provider.sent[-1].at - provider.sent[0].at + PROVIDER_SECONDS))


def _our_drain(product: Any) -> float:
    with FakeProvider(PROVIDER_SECONDS) as provider:
        _calls_a_second(product.port, product.agent(provider, hourly_limit=MAILS).key, MAILS)
        started = [product.start("worker"), product.start("beat")]
        until(lambda: len(provider.sent) >= MAILS, "the outbox to drain", 300)
        unsent = "SELECT 1 FROM email_tools_outboundmessage WHERE status <> 'sent'"
        until(lambda: not query(product, unsent), "the answers to be stored")
        for process in started:
            product.kill(process)
        return _drained_a_second(provider)


def _their_drain(project: Any, threads: str) -> float:
    with FakeProvider(PROVIDER_SECONDS) as provider:
        project.env.update(PROVIDER_URL=provider.url, THREADS=threads)
        project.run("shell", "-c", _QUEUE, check=True)
        project.run("send_queued_mail", "--lockfile", project.folder / "lock", check=True)
        return _drained_a_second(provider)


def drain() -> Iterator[Result]:
    with environment() as (product, _), peer(product) as project:
        product.web()
        rounds = [
            (_our_drain(product), _their_drain(project, ""), _their_drain(project, str(OUR_THREADS)))
            for _ in range(ROUNDS)
        ]
    ours, default, equal = map(median, zip(*rounds, strict=True))
    yield rate_against_peer(
        f"Drain {MAILS:,} mails, default settings", ours, "django-post_office", default, 5
    )
    yield rate_against_peer(
        f"The same, both with {OUR_THREADS} threads", ours, "django-post_office", equal, 1
    )
