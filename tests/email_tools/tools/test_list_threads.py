"""list_threads, for a caller that reads whole inboxes. test_thread_privacy.py covers subscribers."""

import pytest

from tests.support.calls import ADA, BO
from tests.support.threads import AUTOMATED, receive, reply, send


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True}, inbox={"labels": ["Billing", "Bug"]})


def start(agent, subject, sender=ADA, **options):
    """Receive a mail that begins a thread. `follow` adds to it."""
    return receive(agent, subject, sender, In_Reply_To=None, **options)


def follow(agent, first, subject, sender=ADA, **options):
    return receive(agent, subject, sender, In_Reply_To=first.internet_message_id, **options)


def subjects(agent, **arguments):
    """List all pages."""
    found, cursor = [], None
    while True:
        page = agent.call("list_threads", cursor=cursor, **arguments)
        found += [thread["subject"] for thread in page["threads"]]
        if not (cursor := page["next_cursor"]):
            return found
        assert page["threads"]


def test_each_filter(agent):
    refund = start(agent, "Refund", body="Two invoices")
    crash = start(agent, "Crash", BO, Cc="cy@example.net")
    start(agent, "News", "list@example.com", **AUTOMATED)
    offer = send(agent, to="di@example.net", subject="Offer")
    reply(agent, refund)
    agent.call("update_thread", id=str(crash.uid), status="done", add_labels="bug")
    agent.call("update_thread", id=str(offer.uid), add_labels="bug")
    expected = [
        ({}, ["Refund", "Offer", "News", "Crash"]),
        ({"status": " OPEN"}, ["News"]),
        ({"status": "waiting"}, ["Refund", "Offer"]),
        ({"label": "BUG "}, ["Offer", "Crash"]),
        ({"label": "bug", "status": "done"}, ["Crash"]),
        ({"label": "billing"}, []),
        ({"inbox": agent.name.upper()}, ["Refund", "News", "Crash"]),
        ({"with": "Bo <BO@example.org>"}, ["Crash"]),
        ({"with": "@example.net"}, ["Offer", "Crash"]),
        ({"search": "invoice"}, ["Refund"]),
        ({"search": "hello", "label": "bug"}, ["Crash"]),
        ({"search": "?!"}, []),
        ({"since": offer.created_at.isoformat()}, ["Refund", "Offer"]),
        ({"before": offer.created_at.isoformat()}, ["News", "Crash"]),
        ({"automated": True}, ["News"]),
        ({"automated": "false"}, ["Refund", "Offer", "Crash"]),
        ({"unread_only": True}, ["News", "Crash"]),
    ]
    for arguments, threads in expected:
        assert subjects(agent, **arguments) == subjects(agent, limit=1, **arguments) == threads, arguments
    ada = agent.token(subscriber=ADA)
    assert subjects(ada) == subjects(ada, search="invoice") == subjects(ada, status="waiting") == ["Refund"]
    assert "untrusted" in agent.call("list_threads")["notice"]
    assert "`with`" in agent.call("list_threads", search="offer")["hint"]
    assert [one["direction"] for one in agent.call("read_thread", id=str(refund.uid))["messages"]] == [
        "inbound",
        "outbound",
    ]
