"""wait_for_email through the test client, where it blocks. tests/config/server/ tests it in the server."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db.models import F

from email_tools.tools.arguments.base import validate
from email_tools.tools.wait_for_email import WaitForEmailArguments
from inboxes.models import Message
from inboxes.waiting import calls
from integrations.models import ApiKey
from tests.support import threads
from tests.support.calls import ADA, BO, mail, refused
from tests.support.inprocess import at_once, pass_time, work


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True})


@pytest.fixture
def meanwhile(monkeypatch):
    """A list of functions. Each takes the place of one pause of a wait, on a clock that only pauses move."""
    steps, clock = [], SimpleNamespace(now=0.0)

    def sleep(seconds):
        clock.now += seconds
        if steps:
            steps.pop(0)()

    monkeypatch.setattr(calls, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: clock.now))
    return steps


def found(agent, **arguments):
    result = agent.call("wait_for_email", **{"timeout_seconds": 0, "mark_read": False, **arguments})
    assert result["timed_out"] is (result["messages"] == [])
    return [message["subject"] for message in result["messages"]]


def test_mail_that_is_there_is_returned_as_check_email_lists_it_and_marked_read(agent):
    agent.receive(mail("One", files={"a.txt": "a"}))
    agent.receive(mail("Two"))
    listed = agent.messages()
    assert found(agent) == ["Two", "One"]
    result = agent.call("wait_for_email")
    assert (result["messages"], result["timed_out"]) == (listed, False)
    assert agent.subjects() == found(agent) == []


@pytest.mark.every_database
def test_filters(agent):
    agent.receive(mail("Old codes"))
    Message.objects.update(received_at=F("received_at") - timedelta(minutes=6))
    agent.receive(mail("Your code", sender="no-reply@shop.example"))
    agent.receive(mail("Lunch"))
    assert found(agent) == ["Lunch", "Your code"]
    assert found(agent, search="code") == ["Your code"]
    assert found(agent, search="code", since="10m") == ["Your code", "Old codes"]
    assert found(agent, **{"from": " @Shop.Example "}, inbox=agent.name.upper()) == ["Your code"]
    assert found(agent, **{"from": ADA}, search=None, thread_id="") == ["Lunch"]
    refused(agent.post("wait_for_email", inbox="other"), 404, "not_found")
    refused(agent.post("wait_for_email", since="soon"), 400, "invalid_arguments")
    refused(agent.post("wait_for_email", timeout_seconds=-1), 400, "invalid_arguments")


@pytest.mark.parametrize(("given", "seconds"), [(None, 30), ("20", 20), (56, 55), ("600", 55), (1e20, 55)])
def test_the_timeout(given, seconds):
    assert validate(WaitForEmailArguments, {"timeout_seconds": given})["timeout_seconds"] == seconds


@pytest.mark.every_database
def test_waiting_for_the_answer_to_a_sent_mail(agent, meanwhile):
    sent = threads.send(agent)
    work()
    sent.refresh_from_db()
    meanwhile.append(lambda: agent.receive(mail("Unrelated")))
    meanwhile.append(lambda: agent.receive(mail("Answer", In_Reply_To=sent.internet_message_id)))
    assert found(agent, thread_id=str(sent.thread_id), timeout_seconds=5) == ["Answer"]
    assert found(agent, thread_id=str(sent.uid)) == ["Answer"]


def test_a_subscriber_waits_only_for_their_own_mail(agent, meanwhile):
    meanwhile.extend([lambda: agent.receive(mail("Bo's", sender=BO)), lambda: agent.receive(mail("Ada's"))])
    assert found(agent.token(subscriber=ADA), timeout_seconds=5, mark_read=True) == ["Ada's"]
    assert found(agent.token(), timeout_seconds=1) == []
    assert agent.subjects() == ["Bo's"]


@pytest.mark.parametrize(
    ("change", "status", "code"),
    [
        (lambda agent: ApiKey.objects.update(active=False), 401, "unauthenticated"),
        (lambda agent: pass_time(hours=2), 401, "unauthenticated"),
        (lambda agent: agent.row.tools.clear(), 403, "tool_not_allowed"),
        (lambda agent: agent.inbox.agents.clear(), 403, "tool_not_allowed"),
    ],
)
def test_a_caller_that_loses_its_access_meanwhile_gets_no_mail(agent, meanwhile, change, status, code):
    meanwhile.extend([lambda: (change(agent), agent.receive(mail()))])
    refused(agent.token(subscriber=ADA).post("wait_for_email"), status, code)


@pytest.mark.every_database
def test_one_of_several_parallel_calls_gets_a_mail(agent):
    agent.receive(mail("Code"))
    results = at_once([lambda: found(agent, mark_read=True)] * 6)
    assert sorted(results) == [[]] * 5 + [["Code"]]


def test_a_call_in_an_mcp_batch_does_not_wait(agent):
    batch = [{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wait_for_email"}}]
    [reply] = agent.api("POST", "/mcp", batch).json()
    assert reply["result"]["structuredContent"]["code"] == "invalid_arguments"
    agent.receive(mail())
    [reply] = agent.api("POST", "/mcp", batch).json()
    assert len(reply["result"]["structuredContent"]["messages"]) == 1
