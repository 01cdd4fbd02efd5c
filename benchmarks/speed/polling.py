"""Measures one large poll: its rate compared with django-mailbox's, and its peak memory."""

import json
from collections.abc import Iterator
from statistics import median
from typing import Any
from urllib.parse import quote

from benchmarks.environment import environment, mailbox, query
from benchmarks.peers.project import peer
from benchmarks.speed import corpus
from benchmarks.speed.results import Result, growth_against_baseline, rate_against_peer
from tests.support.calls import unique

MAILS = 2000
ROUNDS = 3
# Prints a command's duration, not counting the start of Python and Django, and the process's peak memory.
_MEASURING_SCRIPT = """
import io, json, re, time
from django.core.management import call_command
start = time.perf_counter()
call_command({command!r}, stdout=io.StringIO())
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([time.perf_counter() - start, peak * 1024 / 1e6]))
"""


def _fill_mailbox(dovecot: Any, count: int) -> str:
    """Deliver mail to a new Dovecot user, and return the user's name."""
    user = f"{unique()}@example.com"
    for raw in corpus.mails(count):
        dovecot.deliver(user, raw)
    return user


def _measure(project: Any, command: str) -> list[float]:
    done = project.run("shell", "-v0", "-c", _MEASURING_SCRIPT.format(command=command), check=True)
    return list(json.loads(done.stdout))


def _ours(product: Any, dovecot: Any, count: int) -> list[float]:
    product.env["DATABASE_URL"] = product.postgres.new_database()
    product.run("migrate", check=True)
    product.apply(
        inboxes=[mailbox(product, dovecot, _fill_mailbox(dovecot, count), name="box", backfill=count)]
    )
    figures = _measure(product, "poll")
    assert query(product, "SELECT count(*) FROM inboxes_message") == [(count,)]
    return figures


def _theirs(product: Any, dovecot: Any, count: int) -> list[float]:
    project, login = peer(product), f"{quote(_fill_mailbox(dovecot, count))}:{dovecot.password}"
    uri = f"imap+ssl://{login}@{dovecot.host}:{dovecot.port}"
    query(project, "INSERT INTO django_mailbox_mailbox (name, uri, active) VALUES ('box', %s, true)", uri)
    figures = _measure(project, "getmail")
    assert query(project, "SELECT count(*) FROM django_mailbox_message") == [(count,)]
    return figures


def rate() -> Iterator[Result]:
    with environment() as (product, dovecot):
        rounds = [[poll(product, dovecot, MAILS)[0] for poll in (_ours, _theirs)] for _ in range(ROUNDS)]
    ours, theirs = (MAILS / median(seconds) for seconds in zip(*rounds, strict=True))
    yield rate_against_peer(f"Poll {MAILS:,} mails", ours, "django-mailbox", theirs, 8)


def memory() -> Iterator[Result]:
    with environment() as (product, dovecot):
        small, large = (_ours(product, dovecot, count)[1] for count in (MAILS, 10 * MAILS))
    yield growth_against_baseline(
        f"Peak memory of a poll of {10 * MAILS:,}", large, small, "MB", f"of {MAILS:,}", 1.25
    )
