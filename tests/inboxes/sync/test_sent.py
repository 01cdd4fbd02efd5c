"""Which mail in the Sent folder a poll stores, and as what."""

import pytest

from email_tools.models import OutboundMessage
from email_tools.outbox.render import render_bytes
from inboxes import threads
from inboxes.models import Message
from inboxes.signals import mailbox_changed, sent_copies_found
from inboxes.sync import polls
from tests.support.calls import ADA, FROM, mail
from tests.support.inprocess import work
from tests.support.person import INBOX, SENT


@pytest.fixture
def heard():
    """The arguments of each signal that a poll sends."""
    calls = []

    def receiver(**arguments):
        calls.append(arguments)

    for signal in (sent_copies_found, mailbox_changed):
        signal.connect(receiver)
    yield calls
    for signal in (sent_copies_found, mailbox_changed):
        signal.disconnect(receiver)


def poll(agent):
    """Poll, and return the direction of each stored mail by its subject."""
    assert not polls.poll(polls.mailboxes(), agent.inbox.pk).failed
    return {one.subject: "out" if one.is_outbound else "in" for one in Message.objects.all()}


def theirs(subject, **headers):
    return mail(subject, sender=FROM, **{"To": ADA} | headers)


def test_our_copies_are_recognised_under_any_id_and_a_persons_mail_is_stored(new_agent, person, heard):
    agent = new_agent(inbox=person.mailbox | {"sync": "read"})
    for subject in ("same", "outlook", "replaced", "draft"):
        agent.send(subject=subject)
    draft = OutboundMessage.objects.get(subject="draft")
    threads.remember_draft("<draft@example.com>", draft)
    work()
    ours = {one.subject: one for one in OutboundMessage.objects.all()}
    ids = {subject: one.internet_message_id for subject, one in ours.items()}
    person.save(SENT, render_bytes(ours["same"]))
    person.save(SENT, theirs("outlook", X_Microsoft_Original_Message_ID=ids["outlook"]))
    person.save(SENT, theirs("replaced", References=ids["replaced"], Auto_Submitted="auto-generated"))
    person.save(SENT, theirs("draft", Message_ID="<draft@example.com>"))
    person.save(SENT, theirs("follow-up", References=ids["same"]))
    assert poll(agent) == {"draft": "out", "follow-up": "out"}
    assert [call["mail_uids"] for call in heard] == [
        [ours[one].uid for one in ("same", "outlook", "replaced")]
    ]


def test_a_mail_in_both_sent_and_the_main_folder_is_stored_once(new_agent, person, heard):
    agent = new_agent(inbox=person.mailbox | {"sync": "read"})
    poll(agent)
    for raw in (theirs("with us in Cc", Cc=FROM), theirs("contact form", To=FROM)):
        person.save(SENT, raw)
        person.deliver(raw)
    person.deliver(late := theirs("filed late", Cc=FROM))
    expected = {"with us in Cc": "out", "contact form": "in", "filed late": "in"}
    assert poll(agent) == expected and heard == []
    person.save(SENT, late)
    person.delete(SENT, "with us in Cc")
    person.delete(INBOX, "with us in Cc")
    assert poll(agent) == expected
    [changes] = [call["changes"] for call in heard]
    assert [one.subject for one in changes.answered] == ["filed late"] and changes.left == []


def test_an_inbox_on_another_folder_takes_only_its_own_threads_from_sent(new_agent, person):
    person.save("Support", mail("question", Message_ID="<q@example.org>"))
    person.save(SENT, theirs("answer", In_Reply_To="<q@example.org>", Message_ID="<a@example.com>"))
    person.save(SENT, theirs("addition", In_Reply_To="<a@example.com>"))
    person.save(SENT, theirs("private", In_Reply_To="<other@example.org>"))
    agent = new_agent(inbox=person.mailbox | {"sync": "read", "folder": "Support"})
    assert poll(agent) == {"question": "in", "answer": "out", "addition": "out"}


def test_the_first_mail_in_a_sent_folder_that_was_just_created_is_new(new_agent, new_person):
    person = new_person("MOVE", "CONDSTORE", "SPECIAL-USE")
    with person.open() as client:
        client.delete_folder(SENT)
    agent = new_agent(inbox=person.mailbox | {"sync": "read", "backfill": 0})
    poll(agent)
    person.save("Gesendete Objekte", theirs("first"))
    assert poll(agent) == {"first": "out"} and not Message.objects.get().backfilled
