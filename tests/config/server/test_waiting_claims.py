"""Claims with `wait_seconds`, in the real web server."""

import pytest

from inboxes.models import Message
from inboxes.waiting import calls
from tests.config.server.test_waiting import post, quick_watcher, result, until_waiting  # noqa: F401
from tests.support.calls import mail, refused
from tests.support.claims import claim, claim_all, let_leases_run_out, subject_of, try_claim

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def agent(new_agent, monkeypatch):
    monkeypatch.setattr("email_tools.claims.leases._RECHECK_SECONDS", 0.02)
    return new_agent(key={"issues_tokens": True})


def start_waits(web, agent, count=1, seconds=20):
    clients = []
    for number in range(1, count + 1):
        clients.append(post(web, agent, "/api/v1/claims", {"wait_seconds": seconds}))
        until_waiting(web, number)
    return clients


def test_more_workers_wait_than_there_are_threads_and_each_mail_wakes_one(web, agent):
    clients = start_waits(web, agent, 5)
    for number in range(2):
        agent.receive(mail(f"Help {number}"))
        assert subject_of(result(clients[number])) == f"Help {number}"
    until_waiting(web, 3)


@pytest.mark.every_database
def test_a_wait_ends_when_a_lease_runs_out(web, agent):
    agent.receive(mail("Help"))
    claim(agent)
    [client] = start_waits(web, agent)
    let_leases_run_out()
    assert subject_of(result(client)) == "Help"


def test_a_wait_claims_nothing_in_an_inbox_that_its_agent_has_lost(web, agent):
    [client] = start_waits(web, agent, seconds=1)
    agent.inbox.agents.clear()
    agent.receive(mail("Help"))
    assert result(client) == {"ok": True, "claim": None}


def test_a_caller_that_leaves_during_its_claim_uses_none_up(agent):
    agent.receive(mail("Help"))
    request = calls.WebRequest(None, None, is_disconnected=iter([False, True]).__next__)
    token = calls.current_request.set(request)
    try:
        refused(try_claim(agent), 503, "unavailable")
    finally:
        calls.current_request.reset(token)
    assert Message.objects.get().claim_count is None
    assert claim_all(agent) == ["Help"]
