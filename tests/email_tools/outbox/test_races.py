"""Parallel calls and workers. With TEST_POSTGRES=1 they run on PostgreSQL.

Most tests force their race with `race`. Those that use `at_once` put the shared locks under real load.
"""

from functools import partial

import pytest

from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from email_tools.outbox.worker import SendDispatcher
from email_tools.policy import approvals
from integrations.lib.errors import UserFacingError
from integrations.models import Agent
from integrations.providers import PROVIDERS
from tests.email_tools.outbox.rival import race
from tests.support.calls import ADA, refused, send_arguments
from tests.support.http import Reply
from tests.support.inprocess import at_once, logged, pass_time, work

pytestmark = pytest.mark.every_database


# The limits have been checked, and the mail is not stored yet.
STORING = "email_tools.outbox.accept.enqueue"
# A worker has picked and checked its mail, and not leased it yet.
LEASING = "integrations.queue.leases.take"


def drain(integration_id):
    """Send due mail as another process would. A subclass is not merged with a running dispatcher."""
    type("Dispatcher", (SendDispatcher,), {})(integration_id).run()


@pytest.mark.parametrize("counts_as_high", [False, True])
def test_an_agents_limit_holds(new_agent, monkeypatch, counts_as_high):
    if counts_as_high:
        monkeypatch.setattr("email_tools.policy.rate_limits._HIGH_LIMIT", 0)
    agent = new_agent(hourly_limit=2)
    agent.send()
    _, rival = race(agent.send, agent.try_send, before=STORING)
    refused(rival, 429, "rate_limited")
    assert OutboundMessage.objects.count() == 2


def test_an_integrations_limit_holds_across_its_agents(new_agent):
    agent, other = new_agent({"hourly_limit": 2}), new_agent()
    Agent.objects.update(integration=agent.row.integration)
    other.send()
    _, rival = race(agent.send, other.try_send, before=STORING)
    refused(rival, 429, "rate_limited")


def test_a_tokens_budget_holds(new_agent):
    token = new_agent(key={"issues_tokens": True}).token(subscriber=ADA, max_sends=2)
    token.send()
    _, rival = race(token.send, token.try_send, before=STORING)
    refused(rival, 403, "token_exhausted")


def test_a_high_limit_holds_where_the_shared_lock_gives_way_to_the_exclusive_one(new_agent):
    agent = new_agent(hourly_limit=130)
    accepted = at_once([lambda: sum(agent.try_send().status_code == 200 for _ in range(15))] * 12)
    assert sum(accepted) == 130


def test_a_high_limit_counts_only_its_own_mail_of_the_last_hour(new_agent):
    agent = new_agent(hourly_limit=120)
    for _ in range(2):
        assert [agent.try_send().status_code for _ in range(121)] == [200] * 120 + [429]
        new_agent(hourly_limit=120).send()
        pass_time(hours=2)


def test_commits_near_a_high_limit_all_get_through(new_agent):
    agent = new_agent(hourly_limit=101)
    for _ in range(2):
        agent.send()
    actions = [agent.call("confirm_action", tool="send_email", arguments=send_arguments()) for _ in range(8)]
    results = at_once([partial(agent.call, "commit_action", action_id=one["action_id"]) for one in actions])
    assert len({result["message_id"] for result in results}) == 8


@pytest.mark.parametrize("key", ["k", None])
@pytest.mark.parametrize("limit", [1, 20, 1000])
@pytest.mark.parametrize("before", ["email_tools.outbox.accept.commit", STORING])
def test_identical_calls_make_one_mail(new_agent, key, limit, before):
    send = partial(new_agent(hourly_limit=limit).send, **send_arguments(idempotency_key=key))
    results = race(send, send, before=before)
    assert len({result["message_id"] for result in results}) == len(logged("email.queued")) == 1
    assert sum("duplicate" in result for result in results) == 1


def test_a_cancel_during_a_workers_claim_is_too_late(new_agent, provider):
    agent = new_agent()
    message_id = agent.send()["message_id"]
    cancel = partial(agent.post, "cancel_email", message_id=message_id)
    _, response = race(partial(drain, agent.row.integration_id), cancel, before=LEASING)
    refused(response, 409, "not_cancellable")
    assert (agent.status(message_id), len(provider.sent)) == ("sent", 1)


def test_a_worker_does_not_send_mail_that_is_being_cancelled(new_agent, provider):
    agent = new_agent()
    message_id = agent.send()["message_id"]
    cancel = partial(agent.call, "cancel_email", message_id=message_id)
    worker = partial(drain, agent.row.integration_id)
    race(cancel, worker, before="email_tools.outbox.changes.require_cancellable")
    work()
    assert (agent.status(message_id), provider.sent) == ("cancelled", [])


def test_mail_that_is_being_rejected_cannot_be_approved(new_agent):
    new_agent(approval="human").send()
    message = OutboundMessage.objects.get(status="pending_approval")
    reject, approve = (
        partial(decide, message, actor="pat") for decide in (approvals.reject, approvals.approve)
    )
    with pytest.raises(UserFacingError, match="it is cancelled"):
        race(reject, approve, before="email_tools.outbox.status_updates.StatusUpdates.event")
    assert not logged("email.approved")


def test_two_people_cannot_both_send_a_mail_again(new_agent, provider):
    provider.script = [Reply(422, {"ErrorCode": 300})]
    new_agent().send()
    work()
    send_again = partial(changes.send_again, OutboundMessage.objects.get(), actor="pat")
    with pytest.raises(UserFacingError, match="already been sent again"):
        race(send_again, send_again, before="email_tools.outbox.changes.enqueue")
    assert OutboundMessage.objects.count() == 2


def test_two_workers_send_each_mail_once(new_agent, provider, monkeypatch):
    monkeypatch.setattr(PROVIDERS["postmark"], "concurrency", 2)
    agent = new_agent()
    subjects = [agent.send()["subject"] for _ in range(5)]
    worker = partial(drain, agent.row.integration_id)
    race(worker, worker, before=LEASING)
    assert sorted(sent.subject for sent in provider.sent) == sorted(subjects)
    assert len(logged("email.sent")) == 5


def test_two_workers_together_send_no_more_than_the_limit(new_agent, provider, monkeypatch):
    monkeypatch.setattr(PROVIDERS["postmark"], "concurrency", 2)
    agent = new_agent()
    for _ in range(5):
        agent.send()
    Agent.objects.update(hourly_limit=3)
    worker = partial(drain, agent.row.integration_id)
    race(worker, worker, before=LEASING)
    assert len(provider.sent) == 3
