"""Calls that wait for mail, in the real web server. It has two threads here."""

import http.client
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inboxes import unread
from inboxes.waiting import calls, counts, waiters, watcher
from integrations.models import ApiKey
from tests.support.calls import ADA, mail, send_arguments
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture(autouse=True)
def quick_watcher(monkeypatch):
    monkeypatch.setattr(watcher, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr(watcher, "UPKEEP_SECONDS", 0.02)


@pytest.fixture
def agent(new_agent):
    return new_agent(key={"issues_tokens": True})


def post(web, caller, path, content):
    body = json.dumps(content).encode()
    return web.post(path, caller.key, body, Content_Length=len(body))


def request_wait(web, caller, **arguments):
    return post(web, caller, "/api/v1/tools/wait_for_email", arguments)


def until_waiting(web, count):
    until(lambda: len(web.server.watcher.waiters()) == count, f"{count} waiting calls", 10, 0.005)


def start_waits(web, caller, count=1, **arguments):
    """Start the calls one after another, and let the watcher see them, so that they wait in that order."""
    before, clients = len(web.server.watcher.waiters()), []
    for number in range(1, count + 1):
        clients.append(request_wait(web, caller, **arguments))
        until_waiting(web, before + number)
    until(lambda: all(one.seen for one in web.server.watcher.waiters()), "the first check", 10, 0.005)
    return clients


def result(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return json.loads(response.read())


def subjects(client):
    return [message["subject"] for message in result(client)["messages"]]


def test_waits_take_no_thread_and_each_mail_goes_to_one_of_them(web, agent):
    clients = start_waits(web, agent, 8, search="code")
    assert result(post(web, agent, "/api/v1/tools/send_email", send_arguments()))["ok"]
    until(lambda: counts.total() == 8, "the count for the metric", pause=0.01)
    agent.receive(mail("Unrelated"))
    for number in range(2):
        agent.receive(mail(f"Code {number}"))
        assert subjects(clients[number]) == [f"Code {number}"]
    until_waiting(web, 6)
    assert agent.subjects() == ["Unrelated"]


def test_without_mark_read_every_waiter_gets_the_mail_over_rest_and_mcp(web, agent):
    clients = start_waits(web, agent, 3, mark_read=False)
    params = {"name": "wait_for_email", "arguments": {"mark_read": False}}
    mcp = post(web, agent, "/mcp", {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params})
    until_waiting(web, 4)
    agent.receive(mail("Code"))
    assert [subjects(client) for client in clients] == [["Code"]] * 3
    assert result(mcp)["result"]["structuredContent"]["messages"] == agent.messages()


def test_a_wait_times_out_and_since_keeps_its_first_meaning(web, agent):
    [client] = start_waits(web, agent, since="0s")
    quiet = request_wait(web, agent, search="nothing", timeout_seconds=1)
    agent.receive(mail("Code"))
    assert subjects(client) == ["Code"]
    answer = result(quiet)
    assert (answer["messages"], answer["timed_out"]) == ([], True)


def test_the_watcher_checks_once_for_equal_waits_and_only_after_new_mail(web, agent, monkeypatch):
    check = web.server.watcher.check
    monkeypatch.setattr(web.server.watcher, "check", lambda: None)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            check()
        return len(captured)

    for count in range(1, 7):
        request_wait(web, agent, **{"from": "@shop.example"})
        until_waiting(web, count)
        if count == 1:
            for_one = queries()
    queries()
    assert queries() == 1
    agent.receive(mail("Unrelated"))
    assert queries() == for_one > 1


def test_a_caller_that_has_disconnected_takes_no_mail(web, agent):
    gone, staying = start_waits(web, agent, 2)
    gone.close()
    until_waiting(web, 1)
    agent.receive(mail("Code"))
    assert subjects(staying) == ["Code"]


def test_mail_stays_unread_if_the_caller_disconnects_while_it_is_being_marked(web, agent, monkeypatch):
    [client] = start_waits(web, agent)
    mark_read, is_disconnected = unread.mark_read, []

    def mark_and_disconnect(*arguments):
        mark_read(*arguments)
        client.close()
        request = calls.current_request.get()
        is_disconnected.append(until(request.is_disconnected, "the disconnection", 10, 0.005))

    monkeypatch.setattr(unread, "mark_read", mark_and_disconnect)
    agent.receive(mail("Code"))
    until_waiting(web, 0)
    assert is_disconnected and agent.subjects() == ["Code"]


def test_a_revoked_key_gets_no_mail_and_the_next_waiter_does(web, agent, new_agent):
    other = new_agent()
    ApiKey.objects.filter(name=other.name).update(agent=agent.row)
    [revoked], [staying] = start_waits(web, other), start_waits(web, agent)
    ApiKey.objects.filter(name=other.name).update(active=False)
    agent.receive(mail("Code"))
    assert result(revoked)["code"] == "unauthenticated"
    assert subjects(staying) == ["Code"]


def test_no_token_or_agent_can_use_up_everybodys_share(web, agent, new_agent, monkeypatch):
    monkeypatch.setattr(waiters, "MAX_FOR_CONFINED_RUN", 1)
    monkeypatch.setattr(waiters, "MAX_FOR_AGENT", 2)
    monkeypatch.setattr(waiters, "MAX_WAITERS", 5)

    def refusal(caller):
        answer = result(request_wait(web, caller))
        assert answer["code"] == "rate_limited" and answer["details"]["retry_after"]
        return answer["error"]

    start_waits(web, token := agent.token())
    assert "this token" in refusal(token)
    start_waits(web, agent.token(subscriber=ADA, confined=True))
    assert "this agent" in refusal(agent.token())
    start_waits(web, agent, 2)
    assert "this agent" in refusal(agent)
    start_waits(web, other := new_agent())
    assert "this server" in refusal(other)
    assert result(request_wait(web, other, timeout_seconds=0))["timed_out"]


def test_shutdown_ends_waits_with_a_refusal_and_not_as_timed_out(web, agent):
    clients = start_waits(web, agent, 3)
    until(lambda: counts.total() == 3, "the count for the metric", pause=0.01)
    web.on_loop(web.server.stop()).result(10)
    assert [result(client)["code"] for client in clients] == ["unavailable"] * 3
    assert counts.total() == 0
