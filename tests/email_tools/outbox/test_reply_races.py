"""Forced races of reply_email: the rival writes in the middle of the call."""

from functools import partial

import pytest

from email_tools.models import OutboundMessage
from inboxes.models import Message
from tests.email_tools.outbox.rival import race
from tests.support.calls import refused
from tests.support.inprocess import work
from tests.support.threads import receive, status

pytestmark = pytest.mark.every_database


# After the first checks, with no lock held.
BEFORE_STORING = "email_tools.outbox.accept.commit"
# In the transaction, before the thread is locked.
BEFORE_LOCKING = "email_tools.threads.thread_state.lock"
# In the transaction, after the last check.
BEFORE_COMMITTING = "email_tools.policy.answer_once.cancel_outdated"
MOMENTS = [BEFORE_STORING, BEFORE_LOCKING, BEFORE_COMMITTING]


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"])


def reply(agent, asked, text="Yes."):
    return partial(agent.post, "reply_email", id=str(asked.uid), body_text=text)


@pytest.mark.parametrize("moment", MOMENTS)
def test_of_two_replies_one_is_accepted(agent, new_agent, provider, moment):
    # It has its own integration, so the two calls share no lock but the thread's.
    colleague = new_agent(inboxes=[agent.name], allowlist=["*"])
    asked = receive(agent, "Help")
    responses = race(reply(agent, asked), reply(colleague, asked), before=moment)
    winner, loser = sorted(responses, key=lambda response: response.status_code)
    refused(loser, 409, "thread_changed")
    work()
    assert [sent.tags["mailward_id"] for sent in provider.sent] == [winner.json()["message_id"]]
    assert OutboundMessage.objects.count() == 1 and status(agent, asked) == "waiting"


@pytest.mark.parametrize("moment", ["email_tools.outbox.compose.check", *MOMENTS])
def test_the_same_reply_twice_is_a_duplicate_and_no_conflict(agent, moment):
    asked = receive(agent, "Help")
    results = [response.json() for response in race(reply(agent, asked), reply(agent, asked), before=moment)]
    assert {result["message_id"] for result in results} == {str(OutboundMessage.objects.get().uid)}
    assert sorted(result.get("duplicate", False) for result in results) == [False, True]


@pytest.mark.parametrize("moment", MOMENTS)
def test_mail_that_arrives_during_a_reply_stops_it(agent, provider, moment):
    asked = receive(agent, "Help")
    response, newer = race(reply(agent, asked), partial(receive, agent, "Never mind"), before=moment)
    if response.status_code == 200:
        assert moment != BEFORE_STORING and agent.status(response.json()["message_id"]) == "cancelled"
    else:
        assert refused(response, 409, "thread_changed")["newer"] == [str(newer.uid)]
    work()
    assert (provider.sent, status(agent, asked)) == ([], "open")
    assert not Message.objects.exclude(covered_by=None).exists()


@pytest.mark.parametrize("moment", [BEFORE_LOCKING, BEFORE_COMMITTING])
def test_a_reply_during_the_arrival_of_mail_does_not_leave(agent, provider, moment):
    asked = receive(agent, "Help")
    _, response = race(partial(receive, agent, "Never mind"), reply(agent, asked), before=moment)
    assert response.status_code in (200, 409)
    assert {mail.status for mail in OutboundMessage.objects.all()} <= {"cancelled"}
    work()
    assert (provider.sent, status(agent, asked)) == ([], "open")
