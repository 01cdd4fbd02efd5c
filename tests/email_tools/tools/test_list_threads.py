"""list_threads, for a caller that reads whole inboxes. test_thread_privacy.py covers subscribers."""

import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from inboxes.models import Message, Thread, ThreadLabel
from tests.support.calls import ADA, BO, mail, refused
from tests.support.threads import AUTOMATED, follow, listed_subjects, reply, send, start


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True}, inbox={"labels": ["Billing", "Bug"]})


@pytest.mark.every_database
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
        ({"search": "hello", "label": "bug"}, ["Offer", "Crash"]),
        ({"search": "offers to:di@example.net label:bug"}, ["Offer"]),
        ({"search": "?!"}, []),
        ({"since": offer.created_at.isoformat()}, ["Refund", "Offer"]),
        ({"before": offer.created_at.isoformat()}, ["News", "Crash"]),
        ({"automated": True}, ["News"]),
        ({"automated": "false"}, ["Refund", "Offer", "Crash"]),
        ({"unread_only": True}, ["News", "Crash"]),
    ]
    for arguments, threads in expected:
        assert (
            listed_subjects(agent, **arguments) == listed_subjects(agent, limit=1, **arguments) == threads
        ), arguments
    ada = agent.token(subscriber=ADA)
    assert (
        listed_subjects(ada)
        == listed_subjects(ada, search="invoice")
        == listed_subjects(ada, status="waiting")
        == ["Refund"]
    )
    assert "untrusted" in agent.call("list_threads")["notice"]


def test_an_unknown_value_is_refused_with_the_known_ones(agent):
    for arguments, status, code, known in [
        ({"label": "vip"}, 400, "invalid_arguments", "Billing, Bug"),
        ({"status": "new"}, 400, "invalid_arguments", "open, waiting, done"),
        ({"inbox": "other"}, 404, "not_found", agent.name),
    ]:
        response = agent.post("list_threads", **arguments)
        refused(response, status, code)
        assert known in response.content.decode()


def test_only_an_unchanged_cursor_of_the_same_reader_works(agent, new_agent):
    start(agent, "One"), start(agent, "Two")
    cursor = agent.call("list_threads", limit=1)["next_cursor"]
    assert [one["subject"] for one in agent.call("list_threads", cursor=f" {cursor} ")["threads"]] == ["One"]
    attempts = [(agent, bad) for bad in (cursor[:-2], cursor[::-1], "x", "=", "é", "0" * 54)]
    attempts += [(agent.token(subscriber=ADA), cursor), (new_agent(inboxes=[agent.name]), cursor)]
    for caller, bad in attempts:
        assert (
            "cursor" in refused(caller.post("list_threads", cursor=bad), 400, "invalid_arguments")["fields"]
        )


@pytest.mark.every_database
def test_threads_with_the_same_time_are_each_listed_once_across_inboxes(agent, new_agent):
    other = new_agent(inbox={"labels": ["Bug"]})
    both = new_agent(inboxes=[agent.name, other.name], key={"issues_tokens": True})
    names = [f"Mail {number}" for number in range(7)]
    for number, name in enumerate(names):
        both.call("update_thread", id=str(start([agent, other][number % 2], name).uid), add_labels="bug")
    now = timezone.now()
    Message.objects.update(received_at=now)
    for model in (Thread, ThreadLabel):
        model.objects.update(last_activity_at=now)
    for caller in (both, both.token(subscriber=ADA)):
        for arguments in ({}, {"label": "bug"}, {"search": "mail"}):
            assert listed_subjects(caller, limit=2, **arguments) == names[::-1]


def test_a_page_is_filled_although_some_threads_have_only_another_agents_mail(agent, new_agent):
    colleague = new_agent(inboxes=[agent.name], allowlist=["*"])
    start(agent, "Kept")
    for subject in ("Gone", "Gone too"):
        asked = start(agent, subject)
        reply(colleague, asked)
        asked.delete()
    page = agent.call("list_threads", limit=1)
    assert ([one["subject"] for one in page["threads"]], page["next_cursor"]) == (["Kept"], None)


@pytest.mark.every_database
@pytest.mark.parametrize("shortcuts", [True, False])
def test_search_and_unread_agree_with_filtering_the_whole_list(agent, monkeypatch, shortcuts):
    """Small limits lead through every way of finding the threads, without needing much mail."""
    monkeypatch.setattr("email_tools.thread_list.searching._MATCHES_PER_THREAD", 1)
    monkeypatch.setattr("email_tools.thread_list.searching._THREADS_SEARCHED", (2, 5))
    if not shortcuts:
        monkeypatch.setattr("email_tools.thread_list.searching._MAX_OLDER_MAIL", 0)
        monkeypatch.setattr("email_tools.thread_list.whole_inboxes._FEW_UNREAD", 0)
    rng, firsts, words = random.Random(shortcuts), [], {}
    for number in range(30):
        word = rng.choice(["apple", "apple", "pear", "plum"])
        if number < 12:
            firsts.append(first := start(agent, f"Thread {number}", body=word))
        else:
            follow(agent, first := rng.choice(firsts), f"Answer {number}", body=word)
        words.setdefault(first.subject, set()).add(word)
    for first in firsts[::2]:
        agent.call("update_thread", id=str(first.thread_id), status="done", unread=False)
    for status in (None, "open"):
        everything = listed_subjects(agent, status=status)
        for word in ("apple", "pear", "plum"):
            expected = [subject for subject in everything if word in words[subject]]
            assert listed_subjects(agent, status=status, search=word, limit=2) == expected
    assert listed_subjects(agent, unread_only=True, limit=2) == listed_subjects(agent, status="open")


def test_a_search_finds_sent_mail_as_it_finds_the_same_received_mail(agent):
    text = "Müller paid the old invoices, INV-2026-7. 東京都"
    start(agent, "Your boiler", "agent@example.com", body=text, To=BO, files={"plan.txt": "a"})
    send(
        agent,
        to=BO,
        subject="Your boiler",
        body_text=text,
        attachments=[{"filename": "plan.txt", "content": "YQ=="}],
    )
    found = [
        "muller invoice", '"old invoices"', "inv-2026-7", "京都", "subject:boilers", "filename:plan", "plan",
        f"to:{BO}", "to:bo", "from:example.com", "has:attachment", "newer_than:1d", "pot OR boiler", "-pot",
    ]  # fmt: skip
    missed = [
        "pot", '"invoices old"', '"old invoice"', "202", "subject:paid", "bo", "to:o@example.org",
        "older_than:1d", "boiler -paid", "label:bug",
    ]  # fmt: skip
    counts = {text: len(listed_subjects(agent, search=text)) for text in found + missed}
    assert counts == dict.fromkeys(found, 2) | dict.fromkeys(missed, 0)


@pytest.mark.parametrize("letter", ["x", "語", '"'])
def test_twenty_threads_fit_13000_bytes_whatever_senders_write(agent, letter):
    crowd = ", ".join(f"person.number.{number}@department.example.org" for number in range(30))
    files = {f"{number}{letter * 80}.txt": "a" for number in range(12)}
    for number in range(21):
        agent.receive(mail(f"{number} {letter * 200}", letter * 300, Cc=crowd, files=files))
    response = agent.post("list_threads")
    page = response.json()
    assert (len(page["threads"]), len(response.content) <= 13_000, "shortened" in page["hint"]) == (
        20,
        True,
        True,
    )
    thread = page["threads"][0]
    assert thread["subject"].startswith(f"20 {letter * 10}") and thread["subject"].endswith("…")
    assert thread["people"][0] == ADA and thread["last"]["attachments"]
    assert "hint" not in agent.call("list_threads", limit=2)


def test_the_length_of_previews_can_be_chosen(agent):
    start(agent, "Long", body="word " * 300)
    for length, expected in ((0, 0), (None, 159), (1001, 1001)):
        assert (
            len(agent.call("list_threads", preview_chars=length)["threads"][0]["last"]["preview"]) == expected
        )


def test_more_threads_take_no_more_queries(agent):
    counts = []
    for number in range(3):
        reply(agent, start(agent, f"Mail {number}"))
        with CaptureQueriesContext(connection) as queries:
            agent.call("list_threads")
        counts.append(len(queries))
    assert counts[1] == counts[2]
