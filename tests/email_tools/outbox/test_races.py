"""Parallel calls and workers. With TEST_POSTGRES=1 they run on PostgreSQL."""

from collections import Counter
from functools import partial

import pytest

from email_tools.outbox.worker import SendDispatcher
from tests.support.calls import ADA, letter
from tests.support.inprocess import at_once, logged, pass_time, work


def drain(integration_id):
    """A worker of another process, which this process's own lane knows nothing of."""
    type("Dispatcher", (SendDispatcher,), {})(integration_id).run()


@pytest.mark.parametrize("holder", ["agent", "integration", "token"])
def test_a_limit_holds(new_agent, holder):
    agent = new_agent(
        {"hourly_limit": 5} if holder == "integration" else {},
        key={"issues_tokens": True},
        hourly_limit=5 if holder == "agent" else 100,
    )
    caller = agent.token(subscriber=ADA, max_sends=5) if holder == "token" else agent
    statuses = Counter(response.status_code for response in at_once([caller.try_send] * 12))
    assert statuses == {200: 5, 403 if holder == "token" else 429: 7}


def test_a_high_limit_holds_where_calls_begin_to_take_turns(new_agent):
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
    actions = [agent.call("confirm_action", tool="send_email", arguments=letter()) for _ in range(8)]
    results = at_once([partial(agent.call, "commit_action", action_id=one["action_id"]) for one in actions])
    assert len({result["message_id"] for result in results}) == 8


@pytest.mark.parametrize("key", ["k", None])
@pytest.mark.parametrize("limit", [1, 20, 1000])
def test_twin_calls_make_one_mail(new_agent, key, limit):
    results = at_once([partial(new_agent(hourly_limit=limit).send, **letter(idempotency_key=key))] * 8)
    assert len({result["message_id"] for result in results}) == len(logged("email.queued")) == 1
    assert sum("duplicate" in result for result in results) == 7


def test_a_mail_is_cancelled_or_sent_but_never_both(new_agent, provider):
    agent = new_agent()
    for _ in range(15):
        message_id = agent.send()["message_id"]
        cancel = partial(agent.post, "cancel_email", message_id=message_id)
        response, _ = at_once([cancel, partial(drain, agent.row.integration_id)])
        work()
        left = any(sent.tags["mailward_id"] == message_id for sent in provider.sent)
        outcome = (response.status_code, agent.status(message_id), left)
        assert outcome in [(200, "cancelled", False), (409, "sent", True)]


def test_several_workers_send_each_mail_once(new_agent, provider):
    agent, provider.delay = new_agent(hourly_limit=100), 0.02
    subjects = [agent.send()["subject"] for _ in range(100)]
    at_once([partial(drain, agent.row.integration_id)] * 3)
    assert sorted(sent.subject for sent in provider.sent) == sorted(subjects)
    assert len(logged("email.sent")) == 100


def test_several_workers_let_no_more_than_the_limit_leave(new_agent, provider):
    agent = new_agent(hourly_limit=100)
    for _ in range(70):
        agent.send()
    type(agent.row).objects.update(hourly_limit=40)
    at_once([partial(drain, agent.row.integration_id)] * 3)
    assert len(provider.sent) == 40
