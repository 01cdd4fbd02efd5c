"""Measures polling when 1,000 mailboxes are due at once, and 20 are on a server that never answers."""

import socket
import time
from collections.abc import Iterator

from benchmarks.environment import environment, mailbox, query
from benchmarks.speed.embedded import send_seconds
from benchmarks.speed.results import Result, against_limit
from tests.support.calls import mail
from tests.support.providers import FakeProvider

MAILBOXES, HANGING = 1000, 20
_HEALTHY = (
    "SELECT count(*), max(last_checked_at) FROM inboxes_inbox WHERE last_checked_at IS NOT NULL AND port = %s"
)


def all_due() -> Iterator[Result]:
    with (
        FakeProvider() as provider,
        environment() as (product, dovecot),
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        product.up()
        agent = product.agent(provider, hourly_limit=1000)
        inboxes = []
        for number in range(MAILBOXES):
            dovecot.deliver(user := f"box{number}@example.com", mail())
            port = silent.getsockname()[1] if number < HANGING else dovecot.port
            inboxes.append(mailbox(product, dovecot, user, name=user, port=port))
        product.apply(inboxes=inboxes)
        # Celery beat queues the due polls at the start of each minute.
        tick = (time.time() // 60 + 1) * 60
        if query(product, "SELECT 1 FROM inboxes_cursor"):  # Polling began before `apply` returned.
            tick -= 60
        time.sleep(max(tick - time.time(), 0))
        sends = []
        while (polled := query(product, _HEALTHY, dovecot.port)[0])[0] < MAILBOXES - HANGING:
            assert time.time() < tick + 600, f"only {polled[0]} mailboxes were polled"
            sends.append(send_seconds(agent, provider))
            time.sleep(0.5)
        assert query(product, "SELECT count(*) FROM inboxes_message") == [(MAILBOXES - HANGING,)]
    work = f"{MAILBOXES:,} mailboxes due at once, {HANGING} hanging: the last healthy one is polled after"
    yield against_limit(work, polled[1].timestamp() - tick, 60, "s")
    yield against_limit(f"The slowest of {len(sends)} sends meanwhile", max(sends), 2, "s")
