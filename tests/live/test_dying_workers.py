"""Real workers, killed or stopped in the middle of their work."""

import signal

import pytest

from tests.support.calls import mail, unique
from tests.support.providers import Taken
from tests.support.waiting import until

pytestmark = pytest.mark.live


def start(product):
    product.web()
    product.start("beat")


def test_a_worker_killed_mid_send_leaves_one_copy_of_each(product, provider):
    start(product)
    agents = [product.agent(provider, {"provider": kind}) for kind in ("postmark", "resend")]
    accepted = [(agent, agent.send()) for agent in agents for _ in range(5)]
    provider.script = [Taken(delay=30)] * 10
    worker = product.start("worker", "--only", "send")
    until(lambda: len(provider.sent) == 10, "the provider to hold every mail")
    product.kill(worker)
    product.start("worker", "--only", "send")
    for agent, result in accepted:
        agent.wait_for(result["message_id"], "sent", 90)
    assert sorted(sent.subject for sent in provider.sent) == sorted(r["subject"] for _, r in accepted)


def test_sigterm_finishes_the_sends_in_flight(product, provider):
    product.env.update(MAILWARD_PROVIDER_TIMEOUT="30", MAILWARD_LEASE_SECONDS="120")
    up, provider.delay = product.up(), 3
    agent = product.agent(provider)
    message_id = agent.send()["message_id"]
    until(lambda: provider.sent, "the provider to hold the mail")
    up.send_signal(signal.SIGTERM)
    assert up.wait(60) == 0
    product.web()
    assert agent.status(message_id) == "sent"


def test_a_hanging_provider_delays_no_other(running, provider):
    stuck, other = running.agent(provider, hourly_limit=500), running.agent()
    provider.delay = 30
    last = [stuck.send() for _ in range(300)][-1]
    other.wait_for(other.send()["message_id"], "delivered")
    assert stuck.status(last["message_id"]) == "queued"


def test_a_poll_killed_midway_loses_and_repeats_nothing(product, dovecot):
    product.env.update(dovecot.settings)
    product.web()
    user, subjects = f"{unique()}@example.com", [f"Mail {number}" for number in range(1200)]
    for subject in subjects:
        dovecot.deliver(user, mail(subject, "Some words. " * 400))
    mailbox = {"kind": "imap", "host": dovecot.host, "port": dovecot.port, "username": user}
    agent = product.agent(
        inbox={**mailbox, "password_env": product.secret(dovecot.password), "backfill": 1200}
    )
    poll = product.start("poll")
    until(lambda: agent.call("check_email", limit=1)["messages"], "the first batch", pause=0.01)
    product.kill(poll)
    assert len(agent.subjects()) < len(subjects)
    product.run("poll", check=True)
    assert agent.subjects() == subjects[::-1]
