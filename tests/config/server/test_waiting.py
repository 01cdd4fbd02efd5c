"""Calls that wait for mail, in the real web server. It has two threads here."""

import http.client
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inboxes import unread
from inboxes.ingest import Incoming, ingest
from inboxes.waiting import calls, counts, new_mail, waiters, watcher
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
    """Start the calls one after another, so that they wait in that order."""
    before, clients = len(web.server.watcher.waiters()), []
    for number in range(1, count + 1):
        clients.append(request_wait(web, caller, **arguments))
        until_waiting(web, before + number)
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


def test_the_watchers_queries_do_not_grow_with_the_number_of_waits(web, agent, monkeypatch):
    check = web.server.watcher.check
    monkeypatch.setattr(web.server.watcher, "check", lambda: None)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            check()
        return len(captured)

    # Only the database can tell that the mail's words are not in this order.
    start_waits(web, agent, 1, search='"fox red"')
    agent.receive(mail("Red fox"))
    for_one = queries()
    start_waits(web, agent, 3, search='"fox red"')
    for arguments in ({"search": "code"}, {"search": "to:cy@example.org"}, {"from": "@shop.example"}):
        start_waits(web, agent, **arguments)
    assert queries() == 1
    agent.receive(mail("Red fox again"))
    assert queries() == for_one > 1


def test_every_kind_of_filter_is_woken_by_its_mail(web, agent):
    agent.receive(mail("First", Message_ID="<first@example.org>"))
    [first] = agent.messages(mark_read=True)
    searches = ["CODES", '"your code"', "café OR tea", "-spam is:unread", "has:attachment", f"from:{ADA}"]
    filters = [{"from": "@Example.org"}, {"from": ADA}, {"thread_id": first["thread_id"]}]
    filters += [{"search": search} for search in searches]
    clients = [start_waits(web, agent, mark_read=False, **arguments)[0] for arguments in filters]
    agent.receive(mail("Your code", "Cafe", files={"a.txt": "a"}, In_Reply_To="<first@example.org>"))
    assert [subjects(client) for client in clients] == [["Your code"]] * len(filters)


def test_a_mail_is_found_among_more_than_the_watcher_loads(web, agent, monkeypatch):
    monkeypatch.setattr(new_mail, "MAX_LOADED", 1)
    [client] = start_waits(web, agent, search="code")
    ingest(agent.inbox, [Incoming(mail(subject)) for subject in ("One", "Two", "Code")])
    assert subjects(client) == ["Code"]


def test_a_caller_that_has_disconnected_takes_no_mail(web, agent):
    gone, staying = start_waits(web, agent, 2)
    gone.close()
    until_waiting(web, 1)
    agent.receive(mail("Code"))
    assert subjects(staying) == ["Code"]


@pytest.mark.every_database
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
