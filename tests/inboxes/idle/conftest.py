"""IDLE managers that the test steps by hand, with a clock of its own, against Dovecot behind a proxy."""

import time
from datetime import timedelta

import pytest
from django.db.models import F

from inboxes.idle import manager, status
from inboxes.models import IdleConnection, Inbox
from inboxes.sync import polls
from tests.support.calls import mail
from tests.support.idle_proxy import IdleProxy


class Worker:
    """One poll worker. Its clock moves only when the test says so, and it polls only when asked to."""

    def __init__(self, max_connections=100):
        self.now = 0.0
        self.manager = manager.IdleManager(max_connections, lambda: self.now)

    def step(self, seconds=0.0):
        """Let that much time pass, in steps that are short enough to renew the leases."""
        end = self.now + seconds
        while True:
            self.now = min(self.now + 22, end)
            self.manager.step(0.002)
            if self.now >= end:
                return

    def until(self, check, what):
        deadline = time.monotonic() + 30
        while not check():
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            self.step()

    def reload(self):
        self.step(2)


class Desk:
    """An inbox with IDLE, and the mailbox behind it."""

    def __init__(self, agent, dovecot, user):
        self.agent, self.dovecot, self.user, self.pk = agent, dovecot, user, agent.inbox.pk

    @property
    def row(self):
        return IdleConnection.objects.get(pk=self.pk)

    @property
    def status(self):
        return status.describe(self.agent.inbox)

    def is_connected(self):
        return self.status.state == "connected"

    def has_failed(self):
        return IdleConnection.objects.filter(pk=self.pk, holder=None).exclude(error="").exists()

    def is_due(self):
        return polls.due().filter(pk=self.pk).exists()

    def poll(self):
        return polls.poll(polls.due(), self.pk)

    def deliver(self, subject):
        self.dovecot.deliver(self.user, mail(subject))

    def change(self, **fields):
        Inbox.objects.filter(pk=self.pk).update(**fields)

    def pass_time(self, **duration):
        passed = timedelta(**duration)
        IdleConnection.objects.update(due_at=F("due_at") - passed, since=F("since") - passed)

    def connect(self, worker):
        """Have the worker connect, and run the poll that follows."""
        worker.reload()
        worker.until(self.is_connected, "the connection")
        worker.reload()
        assert not self.poll().failed and not self.is_due()


@pytest.fixture
def proxy(dovecot, mailbox, settings):
    with IdleProxy(dovecot) as server:
        settings.MAILWARD_PRIVATE_HOSTS = [*settings.MAILWARD_PRIVATE_HOSTS, f"127.0.0.1:{server.port}"]
        yield server


@pytest.fixture
def new_desk(new_agent, dovecot, mailbox, proxy, settings):
    settings.MAILWARD_LEASE_SECONDS = 120

    def new_desk(**keys):
        inbox = mailbox | {"port": proxy.port, "idle": True, "poll_interval_minutes": 1440} | keys
        return Desk(new_agent(inbox=inbox), dovecot, inbox["username"])

    return new_desk


@pytest.fixture
def desk(new_desk):
    return new_desk()


@pytest.fixture
def new_worker(database):
    workers = []

    def new_worker(**options):
        workers.append(Worker(**options))
        return workers[-1]

    yield new_worker
    for worker in workers:
        worker.manager.close()


@pytest.fixture
def worker(new_worker):
    return new_worker()
