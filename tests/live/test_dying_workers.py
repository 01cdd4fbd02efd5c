"""Real workers, killed or stopped in the middle of their work.

The provider or the mail server holds its answer back until the test lets it go, so each worker is caught at
the same step on any machine.
"""

import signal
import threading

import pytest

from inboxes.sync.batches import BATCH_MAILS
from integrations.providers import PROVIDERS
from tests.support.calls import mail, unique
from tests.support.imap_proxy import ImapProxy
from tests.support.product import LONG_TIMEOUTS, STACKS, installation
from tests.support.providers import FakeProvider
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.live
SEND_WORKER = ("worker", "--only", "send", "--with-beat")


class HangingProvider(FakeProvider):
    """Takes each mail, but does not answer until `may_answer` is set."""

    def __init__(self):
        super().__init__()
        self.may_answer = threading.Event()

    def answer(self, request):
        reply = super().answer(request)
        self.may_answer.wait()
        return reply


@pytest.fixture
def provider():
    with HangingProvider() as server:
        yield server
        server.may_answer.set()


@pytest.fixture(scope="module", params=STACKS)
def serving(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with installation(folder, request.param, WEB_CONCURRENCY="1", **LONG_TIMEOUTS) as product:
        product.web()
        yield product


@pytest.fixture
def product(serving):
    """An installation of each stack with only its web process. The test starts the workers that it needs."""
    env = dict(serving.env)
    yield serving
    serving.env = env
    while len(serving.processes) > 1:
        serving.kill(serving.processes.pop())


def test_a_worker_killed_mid_send_leaves_one_copy_of_each(product, provider):
    agents = [product.declare_agent(provider, {"provider": kind}) for kind in ("postmark", "resend")]
    product.apply()
    accepted = [(agent, agent.send()) for agent in agents for _ in range(5)]
    worker = product.start(*SEND_WORKER)
    until(lambda: len(provider.sent) == 10, "the provider to hold every mail")
    product.kill(worker)
    assert {agent.status(result["message_id"]) for agent, result in accepted} == {"sending"}

    provider.may_answer.set()
    # Stand in for the clock, so that the dead worker's leases have expired.
    product.sql("UPDATE email_tools_outboundmessage SET due_at = created_at WHERE status = 'sending'")
    product.start(*SEND_WORKER)
    for agent, result in accepted:
        agent.wait_for(result["message_id"], "sent", 90)
    assert sorted(sent.subject for sent in provider.sent) == sorted(r["subject"] for _, r in accepted)


def test_sigterm_finishes_the_sends_in_flight(product, provider):
    agent = product.agent(provider)
    message_id = agent.send()["message_id"]
    up = product.start("up", "--port", str(free_port()))
    until(lambda: provider.sent, "the provider to hold the mail", 120)
    running = len(product.family(up))
    up.send_signal(signal.SIGTERM)
    until(lambda: len(product.family(up)) < running, "the first process to stop")
    assert up.poll() is None and agent.status(message_id) == "sending"
    provider.may_answer.set()
    assert up.wait(60) == 0
    assert agent.status(message_id) == "sent"


@pytest.mark.parametrize("serving", ["embedded"], indirect=True)
def test_a_hanging_provider_delays_no_other(product, provider):
    stuck, other = product.declare_agent(provider, hourly_limit=500), product.agent()
    product.start(*SEND_WORKER)
    at_once = PROVIDERS["postmark"].concurrency
    last = [stuck.send() for _ in range(at_once + 5)][-1]
    until(lambda: len(provider.sent) == at_once, "the provider to hold all that it is given at once")
    other.wait_for(other.send()["message_id"], "delivered")
    assert stuck.status(last["message_id"]) == "queued"
    provider.may_answer.set()
    stuck.wait_for(last["message_id"], "sent")


def test_a_poll_killed_midway_loses_and_repeats_nothing(product, dovecot):
    user, subjects = f"{unique()}@example.com", [f"Mail {number}" for number in range(BATCH_MAILS + 20)]
    for subject in subjects:
        dovecot.deliver(user, mail(subject, "The last one." if subject == subjects[-1] else "Some words."))
    killed = threading.Event()

    def hold_the_last_mail(line):
        if b"The last one." in line:
            killed.wait(120)
        return line

    with ImapProxy(dovecot) as proxy:
        proxy.rewrite = hold_the_last_mail
        product.env.update(
            MAILWARD_CA_FILE=dovecot.ca_file,
            MAILWARD_PRIVATE_HOSTS=f"{dovecot.host}:{proxy.port}",
            # The second poll has to wait until the first one's lease expires.
            MAILWARD_LEASE_SECONDS="2",
            MAILWARD_PROVIDER_TIMEOUT="1",
        )
        mailbox = {"kind": "imap", "host": dovecot.host, "port": proxy.port, "username": user}
        agent = product.agent(
            inbox={**mailbox, "password_env": product.secret(dovecot.password), "backfill": len(subjects)}
        )
        poll = product.start("poll", agent.name)
        until(lambda: agent.call("check_email", limit=1)["messages"], "the first batch")
        product.kill(poll)
        killed.set()
        assert len(agent.subjects()) < len(subjects)
        product.run("poll", agent.name, check=True)
    assert agent.subjects() == subjects[::-1]
