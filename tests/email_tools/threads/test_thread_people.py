"""A person's mail in every tool, and what flags and moves in the mailbox do to a thread."""

import pytest
from django.urls import reverse

from config.ops import retention
from email_tools.models import OutboundMessage
from email_tools.outbox import status as delivery
from email_tools.outbox.status_updates import status_transaction
from inboxes.ingest import Incoming
from inboxes.models import Message, Recipient, Thread
from inboxes.sync import polls
from integrations.models import Integration
from tests.support.calls import ADA, BO, FROM, mail, refused
from tests.support.inprocess import logged
from tests.support.people import FOLLOWED, ago, answer, change, poll, question, work_after_a_look
from tests.support.person import ARCHIVE, INBOX, SENT
from tests.support.threads import AUTOMATED, listed_subjects, send, status, summary

CY = "cy@example.net"


@pytest.fixture
def agent(new_agent):
    return new_agent(inbox=FOLLOWED, key={"issues_tokens": True}, allowlist=["*"])


@pytest.fixture
def asked(agent):
    return poll(agent, question("Help", at=ago(100)))


def reply(agent, target, **arguments):
    return agent.call("reply_email", id=str(target.uid), **{"body_text": "Yes", **arguments})


def read(agent, target):
    return agent.call("read_thread", id=str(getattr(target, "uid", target)))["messages"]


def claim(agent):
    return agent.api("POST", "/api/v1/claims", {}).json()["claim"]


def test_a_persons_mail_is_in_its_thread_and_is_no_received_mail(agent, asked):
    assert claim(agent)
    theirs = poll(
        agent, answer("Re: Help", asked, body="I have refunded it.", Cc=CY, files={"a.txt": "Receipt"})
    )
    entry = read(agent, asked)[-1]
    assert (entry["direction"], entry["by"], entry["status"], entry["to"]) == (
        "outbound",
        "person",
        None,
        [ADA],
    )
    assert agent.call("read_email", id=str(asked.uid))["thread"][-1]["by"] == "person"
    whole = agent.call("read_email", id=str(theirs.uid))["message"]
    assert (whole["by"], whole["text"].strip()) == ("person", "I have refunded it.")
    assert agent.call("read_attachment", id=entry["attachments"][0]["id"])["text"].strip() == "Receipt"
    thread = summary(agent, asked)
    assert (thread["status"], thread["count"], thread["people"]) == ("waiting", 2, [ADA, CY])
    assert (thread["last"]["direction"], thread["last"]["preview"]) == ("outbound", "I have refunded it.")
    assert listed_subjects(agent, search="refunded") == listed_subjects(agent, **{"with": CY}) == ["Help"]

    assert agent.subjects(unread_only=False) == ["Help"]
    assert agent.subjects(unread_only=False, search="refunded") == agent.subjects(query="refunded") == []
    assert [one["subject"] for one in agent.call("wait_for_email", timeout_seconds=0)["messages"]] == ["Help"]
    assert not summary(agent, asked)["unread"]
    agent.call("update_thread", id=str(theirs.uid), unread=True)
    assert agent.subjects() == ["Help"]
    assert len(logged("message.received")) == 1
    assert (claim(agent), Thread.objects.get().claimed_mail_id) == (None, None)
    refused(agent.try_send(in_reply_to_inbound_id=str(theirs.uid)), 404, "not_found")


@pytest.mark.every_database
def test_a_person_can_start_a_thread_and_the_agent_follows_it_up(agent, provider):
    theirs = poll(agent, answer("Offer", Cc=CY, Bcc=BO))
    assert (status(agent, theirs), summary(agent, theirs)["unread"]) == ("waiting", False)
    result = agent.call("reply_email", id=str(theirs.thread_id), body_text="Any news?")
    assert (result["to"], result["cc"], result["bcc"], result["subject"]) == (ADA, [CY], [], "Re: Offer")
    refused(agent.post("reply_email", id=str(theirs.uid), body_text="Again"), 409, "thread_changed")
    work_after_a_look(agent)
    assert agent.status(result["message_id"]) == "sent"
    assert theirs.internet_message_id in str(provider.sent[0].payload["Headers"])
    forward = agent.call("forward_email", id=str(theirs.uid), to=CY)
    assert BO not in OutboundMessage.objects.get(uid=forward["message_id"]).text


@pytest.mark.parametrize("followed", ["person", "agent"])
@pytest.mark.parametrize("newer", [question, answer])
def test_newer_mail_of_either_side_cancels_a_follow_up(agent, asked, followed, newer):
    if followed == "person":
        ours = poll(agent, answer("Answer", asked, at=ago(50)))
    else:
        ours = OutboundMessage.objects.get(uid=reply(agent, asked)["message_id"])
    reminder = reply(agent, ours, body_text="Any news?", send_in="3d")["message_id"]
    assert agent.status(reminder) == "scheduled"
    news = poll(agent, newer("News", asked))
    assert agent.status(reminder) == "cancelled"
    details = refused(agent.post("reply_email", id=str(ours.uid), body_text="Hm"), 409, "thread_changed")
    assert details["newer"] == [str(news.uid)]


def test_closing_with_a_persons_mail_is_refused_after_newer_mail(agent, asked):
    theirs = poll(agent, question("Newer", asked, at=ago(10)), answer("Answer", asked, at=ago(20)))
    refused(agent.post("update_thread", id=str(theirs.uid), status="done"), 409, "thread_changed")


def test_a_persons_new_mail_makes_a_closed_thread_waiting(agent, asked):
    agent.call("update_thread", id=str(asked.uid), status="done")
    poll(agent, answer("Answer", asked))
    assert status(agent, asked) == "waiting"


def test_a_subscriber_sees_only_the_persons_mail_that_was_written_to_them(agent, asked):
    poll(agent, answer("For Ada", asked, To=BO, Cc="Ada <ADA@example.org>", body="walrus"))
    token = agent.token(subscriber=ADA)
    before = token.call("list_threads")["threads"]
    hidden = poll(agent, answer("Internal", asked, To=CY, Bcc=ADA, body="zebra"))
    poll(agent, answer("Other thread", To=CY, Bcc=ADA, body="zebra"))
    assert token.call("list_threads")["threads"] == before
    assert [one["subject"] for one in read(token, asked)] == ["Help", "For Ada"]
    assert listed_subjects(token, search="walrus") == ["Help"]
    assert listed_subjects(token, search="zebra") == listed_subjects(token, **{"with": CY}) == []
    assert token.subjects(unread_only=False) == ["Help"]
    details = refused(token.post("reply_email", id=str(asked.uid), body_text="x"), 409, "thread_changed")
    assert len(details["newer"]) == 1 and str(hidden.uid) not in details["newer"]
    # The mailbox's own address is no key to everything that was sent from it.
    assert listed_subjects(agent.token(subscriber=FROM), search="zebra") == []
    assert listed_subjects(agent.token(subscriber=CY)) == ["Other thread", "Internal"]


def test_a_long_thread_shows_the_same(agent, asked, monkeypatch):
    poll(agent, answer("For Ada", asked), answer("Internal", asked, To=CY))
    callers = (agent, agent.token(subscriber=ADA))
    short = [caller.call("read_thread", id=str(asked.uid)) for caller in callers]
    monkeypatch.setattr("email_tools.threads.thread_outline.MAX_WHOLE", 0)
    assert [caller.call("read_thread", id=str(asked.uid)) for caller in callers] == short


def test_the_flag_answered_covers_the_mail_and_earlier_mail(agent, asked):
    second = poll(agent, question("Second", asked))
    third = poll(agent, question("Third", asked))
    change(agent, answered=[second])
    assert status(agent, asked) == "open"
    waiting = reply(agent, third, send_in="1h")["message_id"]
    change(agent, answered=[third])
    assert (agent.status(waiting), status(agent, asked)) == ("cancelled", "waiting")
    details = refused(agent.post("reply_email", id=str(third.uid), body_text="x"), 409, "thread_changed")
    assert details["newer"] == []


@pytest.mark.parametrize(("sync", "after_the_bounce"), [("two_way", "open"), ("read", "waiting")])
def test_our_own_flag_does_not_outlast_a_bounce(new_agent, sync, after_the_bounce):
    agent = new_agent(inbox={**FOLLOWED, "sync": sync}, allowlist=["*"])
    asked = poll(agent, question("Help"))
    reply(agent, asked)
    work_after_a_look(agent)
    change(agent, answered=[asked])
    with status_transaction() as updates:
        [ours] = updates.lock(OutboundMessage.objects.all())
        delivery.record_delivery_status(updates, ours, "bounced", detail="No such user")
    assert status(agent, asked) == after_the_bounce


def test_filing_closes_a_thread_for_every_agent_and_moving_it_back_opens_it(agent, new_agent, asked):
    caught_up, behind = (new_agent(inboxes=[agent.name]) for _ in range(2))
    assert caught_up.subjects() == ["Help"]
    change(agent, left=[asked])
    later = new_agent(inboxes=[agent.name])
    assert (status(agent, asked), claim(agent)) == ("done", None)
    assert [one.subjects() for one in (caught_up, behind, later)] == [[], [], []]
    change(agent, left=[asked])
    change(agent, returned=[asked])
    assert status(agent, asked) == "open" and claim(agent)
    common = {"thread_id": str(asked.thread_id), "inbox": agent.name, "labels": [], "by": "person"}
    expected = [
        {**common, "status": "done", "before": {"status": "open", "labels": []}},
        {**common, "status": "open", "before": {"status": "done", "labels": []}},
    ]
    assert [entry.data for entry in logged("thread.updated")] == expected


def test_a_thread_is_filed_only_with_its_last_mail(agent, asked):
    second = poll(agent, question("Second", asked))
    notice = poll(agent, question("Away", asked, **AUTOMATED))
    for gone in (notice, second):
        change(agent, left=[gone])
        assert status(agent, asked) == "open"
    change(agent, left=[asked])
    assert status(agent, asked) == "done"


def test_mail_that_is_marked_as_deleted_does_not_keep_a_thread_open(agent, asked):
    second = poll(agent, question("Second", asked))
    second.locations.update(flags=["\\Deleted"])
    change(agent, left=[asked])
    assert status(agent, asked) == "done"


@pytest.mark.every_database
def test_answered_mail_may_stay_behind_and_the_answer_may_be_deleted(agent, asked):
    theirs = poll(agent, answer("Answer", asked))
    change(agent, left=[theirs])
    assert status(agent, asked) == "waiting"
    thanks = poll(agent, question("Thanks", theirs))
    change(agent, left=[thanks])
    assert status(agent, asked) == "done"


def test_readers_see_the_mail_of_an_integration_that_names_the_inbox(agent, new_agent, asked):
    named, other = (new_agent(inboxes=[agent.name], allowlist=["*"]) for _ in range(2))
    Integration.objects.filter(name=named.name).update(inbox=agent.inbox)
    shared = send(named, body_text="walrus", cc=[CY], in_reply_to_inbound_id=str(asked.uid))
    send(other, body_text="zebra", in_reply_to_inbound_id=str(asked.uid))
    token = agent.token(subscriber=ADA)
    assert len(read(token, asked)) == 1  # It has not left yet.
    work_after_a_look(agent)
    for caller in (agent, token):
        assert [one["id"] for one in read(caller, asked)] == [str(asked.uid), str(shared.uid)]
        assert len(caller.call("read_email", id=str(asked.uid))["thread"]) == 2
        assert listed_subjects(caller, search="walrus") == listed_subjects(caller, **{"with": CY}) == ["Help"]
        assert listed_subjects(caller, search="zebra") == []
        refused(caller.post("check_email_status", message_id=str(shared.uid)), 404, "not_found")
    assert listed_subjects(agent.token(subscriber=CY)) == [shared.subject]
    assert listed_subjects(agent.token(subscriber=BO)) == []


@pytest.mark.parametrize("reads_the_inbox", [True, False])
def test_a_colleague_follows_up_mail_that_an_agent_started(agent, new_agent, reads_the_inbox):
    writer = new_agent(allowlist=["*"], **({"inboxes": [agent.name]} if reads_the_inbox else {}))
    Integration.objects.filter(name=writer.name).update(inbox=agent.inbox)
    first = send(writer, subject="Offer", cc=[CY])
    work_after_a_look(agent)
    reminder = reply(writer, first, send_in="3d")["message_id"]
    refused(agent.post("read_thread", id=str(first.uid)), 404, "not_found")
    theirs = poll(agent, answer("One more thing", first))
    assert (theirs.thread_id, writer.status(reminder)) == (first.thread_id, "cancelled")
    assert [one["by"] for one in read(agent, first)] == ["agent", "person"]
    assert listed_subjects(agent, **{"with": CY}) == listed_subjects(writer) == ["Offer"]


@pytest.mark.every_database
def test_an_agent_follows_up_mail_that_another_started(agent, new_agent):
    writer = new_agent(allowlist=["*"])
    Integration.objects.filter(name=writer.name).update(inbox=agent.inbox)
    first = send(writer, subject="Offer")
    work_after_a_look(agent)
    poll(agent, question("Away", first, **AUTOMATED))
    reply(agent, first, send_in="3d")
    assert [one["by"] for one in read(agent, first)] == ["agent", None, "agent"]
    assert listed_subjects(agent) == ["Offer"]


def test_a_persons_mail_with_our_message_id_is_still_theirs(agent, asked):
    ours = OutboundMessage.objects.get(uid=reply(agent, asked)["message_id"])
    work_after_a_look(agent)
    raw = mail("Edited", "Hi", FROM, To=ADA, Message_ID=ours.internet_message_id)
    poll(agent, Incoming(raw, outbound=True))
    assert [one["by"] for one in read(agent, asked)] == [None, "agent", "person"]


def test_retention_removes_a_persons_mail(agent, asked):
    theirs = poll(agent, answer("Answer", asked))
    Message.objects.filter(pk=theirs.pk).update(received_at=ago(10 * 86400))
    assert retention.prune(5) == 1
    assert (status(agent, asked), Recipient.objects.count()) == ("waiting", 0)
    refused(agent.post("reply_email", id=str(asked.uid), body_text="x"), 409, "thread_changed")


def test_the_admin_says_who_sent_it(agent, asked, admin):
    theirs = poll(agent, answer("Answer", asked))
    pages = [reverse("admin:inboxes_message_change", args=[one.pk]) for one in (asked, theirs)]
    for url in (reverse("admin:inboxes_message_changelist"), *pages):
        assert "sent by a person" in admin.read(url)


def test_a_real_mailbox_gives_the_same(new_agent, person):
    agent = new_agent(inbox=person.mailbox | {"sync": "read"})

    def states():
        polls.poll(polls.mailboxes(), agent.inbox.pk)
        return {one["subject"]: one["status"] for one in agent.call("list_threads")["threads"]}

    person.save(INBOX, mail("Flagged"), flags=["\\Answered"])
    for subject in ("Answered", "Asked again", "Filed"):
        person.deliver(mail(subject, Message_ID=f"<{subject[:2]}@example.org>"))
    assert states() == {"Flagged": "waiting", "Answered": "open", "Asked again": "open", "Filed": "open"}
    for name in ("<An@example.org>", "<As@example.org>"):
        person.save(SENT, mail("Re", sender=FROM, To=ADA, In_Reply_To=name))
    person.deliver(mail("One more thing", In_Reply_To="<As@example.org>"))
    person.move(INBOX, "Filed", ARCHIVE)
    assert states() == {"Flagged": "waiting", "Answered": "waiting", "Asked again": "open", "Filed": "done"}
    person.move(ARCHIVE, "Filed", INBOX)
    assert states()["Filed"] == "open"
