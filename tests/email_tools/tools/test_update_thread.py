"""update_thread, and the thread object that it returns."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from email_tools.threads import thread_access
from email_tools.tools.thread_summaries import preview, summaries
from integrations.auth.credentials import authenticate
from tests.support.calls import ADA, BO, refused
from tests.support.inprocess import logged, work
from tests.support.threads import KNOWN, receive, reply, send, status, summary


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True}, inbox={"labels": ["Billing", "Bug"]})


def update(agent, mail, **arguments):
    return agent.call("update_thread", id=str(mail.uid), **arguments)["thread"]


def test_closing_and_labelling_is_shared_and_logged(agent, new_agent):
    asked = receive(agent, "Refund", body="Where? https://t.example.org/x", files={"a.txt": "a"}, Cc=BO)
    thread = update(agent, asked, status=" Done ", add_labels="bug, BILLING")
    assert thread.pop("last") | {"at": ""} == {
        "id": str(asked.uid), "direction": "inbound", "from": ADA, "at": "",
        "preview": "Where?", "attachments": ["a.txt"],
    }  # fmt: skip
    assert thread == {
        "id": str(asked.thread_id), "inbox": agent.name, "subject": "Refund", "status": "done",
        "labels": ["Billing", "Bug"], "people": [ADA, BO], "count": 1, "unread": True, "automated": False,
    }  # fmt: skip
    thread = update(new_agent(inboxes=[agent.name]), asked, status="open", remove_labels=["bug", None])
    assert (thread["status"], thread["labels"]) == ("open", ["Billing"])
    assert [(entry.data["status"], entry.data["labels"]) for entry in logged("thread.updated")] == [
        ("done", ["Billing", "Bug"]),
        ("open", ["Billing"]),
    ]
    assert logged("thread.updated")[-1].data["before"] == {"status": "done", "labels": ["Billing", "Bug"]}


def test_read_state_is_per_agent_and_not_logged(agent, new_agent):
    colleague = new_agent(inboxes=[agent.name])
    first, _ = receive(agent, "First"), receive(agent, "Second")
    assert (update(agent, first, unread=False)["unread"], agent.subjects()) == (False, [])
    for caller in (agent, colleague):
        assert caller.call("update_thread", id=str(first.thread_id), unread=True)["thread"]["unread"]
    assert (agent.subjects(), colleague.subjects()) == (["Second"], ["Second", "First"])
    assert logged("thread.updated") == []


def test_an_unknown_label_changes_nothing_and_the_known_ones_are_listed(agent):
    asked = receive(agent, "Help")
    response = agent.post("update_thread", id=str(asked.uid), status="done", add_labels=["vip"])
    assert "Billing, Bug" in refused(response, 400, "invalid_arguments")["fields"]["add_labels"][0]
    assert status(agent, asked) == "open"


def test_closing_by_a_mails_id_is_refused_if_newer_mail_has_arrived(agent):
    asked = receive(agent, "Help")
    answer = reply(agent, asked, once=False)
    again = receive(agent, "Again")
    for mail in (asked, answer):
        response = agent.post("update_thread", id=str(mail.uid), status="done")
        assert refused(response, 409, "thread_changed")["newer"] == [str(again.uid)]
    assert agent.call("update_thread", id=str(asked.thread_id), status="done")["thread"]["status"] == "done"


def test_a_stranger_in_a_thread_learns_nothing_of_it_and_cannot_close_it(agent):
    private = receive(agent, "Diagnosis", BO, "It is measles.", Message_ID=KNOWN, In_Reply_To=None)
    joined = receive(agent, "Hello")
    ada = agent.token(subscriber=ADA, confined=True)
    response = ada.post("update_thread", id=str(joined.thread_id), status="done")
    assert refused(response, 409, "thread_changed")["newer"] == []
    reply(agent, private, once=False, to=BO, body_text="Measles, yes.")
    work()
    thread = update(ada, joined, status="done")
    assert thread["count"] == 1
    assert not any(word in json.dumps(thread) for word in ("Diagnosis", "easles", BO))
    for caller, mail_id in ((ada, private.uid), (agent.token(), private.thread_id)):
        refused(caller.post("update_thread", id=str(mail_id)), 404, "not_found")


def test_an_id_in_two_inboxes_means_the_one_with_the_latest_activity(agent, new_agent):
    side = new_agent()
    both = new_agent(inboxes=[agent.name, side.name])
    here, there = receive(agent, "Here"), receive(side, "There")
    assert summary(both, here.thread_id)["inbox"] == side.name
    assert update(both, here, status="done")["inbox"] == agent.name
    assert status(both, there) == "open"


def test_another_agents_started_thread_is_not_found(agent, new_agent):
    offer = send(agent)
    response = new_agent(inboxes=[agent.name]).post("update_thread", id=str(offer.thread_id), status="done")
    refused(response, 404, "not_found")


def test_an_answer_comes_after_what_it_answers_whatever_the_dates(agent):
    early = receive(agent, "Re: Plan", Date="Mon, 1 Jan 2001 00:00:00 +0000")
    receive(agent, "Plan", Message_ID=KNOWN, In_Reply_To=None)
    thread = summary(agent, early)
    assert (thread["subject"], thread["last"]["id"]) == ("Plan", str(early.uid))


def test_a_page_of_threads_takes_a_fixed_number_of_queries(agent):
    caller = authenticate(agent.key)

    def queries_after_adding(count):
        for _ in range(count):
            send(agent)
            receive(agent, "Help", In_Reply_To=None)
        threads = list(thread_access.agents_threads(caller))
        assert caller.agent.integration
        with CaptureQueriesContext(connection) as captured:
            assert len(summaries(caller, threads)) == len(threads)
        return len(captured)

    assert queries_after_adding(1) == queries_after_adding(3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See <https://a.example/x> or\n(HTTP://b.example) now", "See or now"),
        ("Go to www.example.org/x today", "Go to today"),
        ("Ask ada@example.org about notes.md", "Ask ada@example.org about notes.md"),
        ("https://a.example/" + "x" * 400 + " word" * 20, ("word " * 8).strip()),
    ],
)
def test_a_preview_has_no_urls(text, expected):
    assert preview(text, 40) == expected
