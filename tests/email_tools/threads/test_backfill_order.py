"""Backfilled mail can be stored after mail that is newer. Lists and threads go by when it arrived."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from email_tools.models import OutboundMessage
from email_tools.tools import wait_for_email
from inboxes import search
from inboxes.ingest import Incoming, ingest
from inboxes.models import Thread
from inboxes.search import find, index
from integrations.auth.credentials import authenticate
from integrations.lib.errors import Refusal
from tests.support.calls import ADA, mail, refused
from tests.support.threads import AUTOMATED, KNOWN, listed_subjects, receive, reply, status, summary

pytestmark = pytest.mark.every_database


BO = "bo@example.net"
LATER = {"send_in": timedelta(hours=1)}


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True})


def old(agent, subject, days, *, history=True, uid=1, body="Hello", sender=ADA, **headers):
    """Store a backfilled mail, by default in the thread that `receive` uses."""
    raw = mail(subject, body, sender, **{"In_Reply_To": KNOWN, **headers})
    arrived = timezone.now() - timedelta(days=days)
    [message] = ingest(agent.inbox, [Incoming(raw, backfill=True, history=history, arrived=arrived, uid=uid)])
    return message


def pages(agent, **arguments):
    found, cursor = [], None
    while True:
        page = agent.call("check_email", cursor=cursor, limit=4, **arguments)
        found += [message["subject"] for message in page["messages"]]
        if not (cursor := page["next_cursor"]):
            return found


@pytest.mark.parametrize("listed_hits", [3, 2000])
def test_every_list_is_in_the_order_of_arrival(agent, monkeypatch, listed_hits):
    monkeypatch.setattr(index, "BLOCK_SIZES", (4, 12))
    monkeypatch.setattr(find, "_FEW_MESSAGES", 3)
    monkeypatch.setattr(search.sql, "_MAX_LISTED_HITS", listed_hits)
    rng, mails = random.Random(5), []
    for days in rng.sample(range(1, 31), 30):
        body, sender, history = rng.choice(["apple", "pear"]), rng.choice([ADA, BO]), rng.random() < 0.4
        old(agent, f"n{days}", days - 0.5, history=history, body=body, sender=sender, In_Reply_To=None)
        mails.append({"days": days, "body": body, "sender": sender, "history": history})
    mails.sort(key=lambda one: one["days"])
    filters = [
        ({}, lambda one: True),
        ({"from": BO}, lambda one: one["sender"] == BO),
        ({"from": "@example.org", "before": "9d"}, lambda one: one["sender"] == ADA and one["days"] > 9),
        ({"query": "pear", "from": ADA}, lambda one: one["body"] == "pear" and one["sender"] == ADA),
        ({"search": "apple"}, lambda one: one["body"] == "apple"),
        ({"search": "pear older_than:5d", "since": "25d"},
         lambda one: one["body"] == "pear" and 5 < one["days"] <= 25),
        ({"search": "-pear is:unread"}, lambda one: one["body"] == "apple" and not one["history"]),
    ]  # fmt: skip
    for arguments, passes in filters:
        for unread_only in (False, True):
            expected = [
                f"n{one['days']}" for one in mails if passes(one) and not (unread_only and one["history"])
            ]
            assert pages(agent, unread_only=unread_only, **arguments) == expected, arguments
    apples = [f"n{one['days']}" for one in mails if one["body"] == "apple"]
    assert listed_subjects(agent, search="apple", limit=2) == apples


@pytest.mark.parametrize("query", ["", "?q=hello", "?status=automated"])
def test_the_admin_lists_mail_in_that_order_too(agent, admin, query):
    for subject, days in (("Middle", 2), ("Newest", 1), ("Oldest", 3)):
        old(agent, subject, days, **AUTOMATED)
    page = admin.get(f"/admin/inboxes/message/{query}").text
    assert page.index("Newest") < page.index("Middle") < page.index("Oldest")


def test_backfill_is_never_from_the_future(agent):
    assert old(agent, "Early", -3, history=False).received_at <= timezone.now()


def test_history_is_read_and_done_until_an_agent_says_otherwise(agent):
    message = old(agent, "Old", 1)
    thread = summary(agent, message)
    assert (thread["status"], thread["unread"], thread["automated"]) == ("done", False, False)
    assert agent.call("wait_for_email", since="9d", timeout_seconds=0)["timed_out"]
    thread = agent.call("update_thread", id=str(message.uid), status="open", unread=True)["thread"]
    assert (thread["status"], thread["unread"], agent.subjects()) == ("open", True, ["Old"])
    assert agent.api("POST", "/api/v1/claims", {"since": "9d"}).json()["claim"] is None
    reply(agent, message)
    assert (status(agent, message), agent.subjects()) == ("waiting", [])


def test_history_changes_no_status_and_outdates_no_reply(agent):
    asked = receive(agent, "Help")
    old(agent, "Earlier", 2)
    answer = reply(agent, asked, **LATER)
    reminder = reply(agent, answer, subject="Reminder", **LATER)
    old(agent, "First", 5, sender=BO)
    waiting = OutboundMessage.objects.filter(pk__in=[answer.pk, reminder.pk], status="scheduled")
    assert (waiting.count(), status(agent, asked)) == (2, "waiting")
    read = agent.call("read_thread", id=str(asked.uid))
    assert [one["subject"] for one in read["messages"]][:3] == ["First", "Earlier", "Help"]
    assert read["thread"]["subject"] == "First"
    agent.call("update_thread", id=str(asked.uid), status="done")
    old(agent, "Even earlier", 9)
    assert status(agent, asked) == "done"


def test_history_leaves_an_automated_thread_open(agent):
    away = receive(agent, "Away", **AUTOMATED)
    old(agent, "Question", 2)
    for _ in range(2):
        assert (status(agent, away), summary(agent, away)["automated"]) == ("open", False)
        agent.call("update_thread", id=str(away.uid), status="open")


@pytest.mark.parametrize("history", [True, False])
def test_an_answer_to_older_mail_does_not_cover_the_newer(agent, history):
    asked = receive(agent, "Help")
    earlier = old(agent, "Earlier", 2, history=history)
    refusal = refused(agent.post("reply_email", id=str(earlier.uid), body_text="Hi"), 409, "thread_changed")
    assert refusal["newer"] == [str(asked.uid)]
    refused(agent.post("update_thread", id=str(earlier.uid), status="done"), 409, "thread_changed")
    reply(agent, earlier, once=False)
    assert status(agent, asked) == "open"
    agent.call("reply_email", id=str(asked.thread_id), body_text="Hi")
    assert status(agent, asked) == "waiting"


def test_a_reply_covers_earlier_backfill_whenever_that_is_stored(agent):
    asked = receive(agent, "Help")
    old(agent, "Before the reply", 2, history=False)
    answer = reply(agent, asked, **LATER)
    after = old(agent, "After the reply", 3, history=False)
    assert status(agent, asked) == "waiting"
    with pytest.raises(Refusal, match="already been answered"):
        reply(agent, after, subject="Again")
    agent.call("cancel_email", message_id=str(answer.uid))
    assert (status(agent, asked), Thread.objects.get().unanswered_at) == ("open", asked.received_at)


def test_newer_backfill_outdates_a_reply(agent):
    asked = old(agent, "Help", 3, history=False)
    answer = reply(agent, asked, **LATER)
    old(agent, "Never mind", 1, history=False)
    answer.refresh_from_db()
    assert (answer.status, status(agent, asked)) == ("cancelled", "open")


def test_a_waiting_call_is_woken_by_backfill_from_before_it_began(agent):
    caller = authenticate(agent.key)
    wanted = wait_for_email._wanted(caller, {"since": timezone.now() - timedelta(days=2)})
    condition = wait_for_email._condition(caller, wanted, mark_read=True)
    old(agent, "History", 1)
    assert not condition.is_met()
    old(agent, "Your code", 1, history=False)
    assert condition.is_met()
