"""A real worker whose threads are all taken."""

import pytest
import requests

from config.management.commands.worker import THREADS
from tests.support.product import LONG_TIMEOUTS, installation
from tests.support.stalling_mailbox import StallingServer
from tests.support.waiting import until

pytestmark = pytest.mark.live
# `wake` publishes in the background, and a command that ends waits only two seconds for that.
QUEUE_EVERY_POLL = """
from config.celery import app
from inboxes import tasks
from inboxes.sync import polls
for inbox in polls.due():
    app.send_task(tasks.poll.name, [inbox.pk])
"""


def test_a_worker_busy_with_slow_mailboxes_is_alive(tmp_path):
    def down():
        return requests.get(f"{product.url}/healthz?full=1", timeout=30).json()["down"]

    with StallingServer() as server, installation(tmp_path, **LONG_TIMEOUTS) as product:
        product.web()
        server.add_inboxes(product, THREADS["poll"] + 1)
        # The polls are queued first, so the worker's first heartbeat comes behind them all.
        product.run("shell", "-c", QUEUE_EVERY_POLL, check=True)
        assert "worker (poll)" in down()
        product.start("worker", "--only", "poll")
        until(lambda: len(server.clients) >= THREADS["poll"], "every thread to be taken", 60)
        until(lambda: "worker (poll)" not in down(), "a heartbeat")
        assert len(server.clients) == THREADS["poll"], "No thread came free in the meantime."
