"""Which mail in the Sent folder a poll stores, and as what."""

import pytest

from email_tools.models import OutboundMessage
from email_tools.outbox.render import render_bytes
from inboxes import threads
from inboxes.models import Inbox, Message
from inboxes.signals import mailbox_changed, sent_copies_found
from inboxes.sync import polls
from tests.support.calls import ADA, BO, FROM, mail
from tests.support.gmail import SENT as SENT_MAIL
from tests.support.gmail import Gmail
from tests.support.inprocess import logged, work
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
    for subject in ("same", "outlook", "gmail", "replaced", "draft"):
        agent.send(subject=subject)
    draft = OutboundMessage.objects.get(subject="draft")
    threads.remember_draft("<draft@example.com>", draft)
    work()
    ours = {one.subject: one for one in OutboundMessage.objects.all()}
    ids = {subject: one.internet_message_id for subject, one in ours.items()}
    person.save(SENT, render_bytes(ours["same"]))
    person.save(SENT, theirs("outlook", X_Microsoft_Original_Message_ID=ids["outlook"]))
    person.save(SENT, theirs("gmail", X_Google_Original_Message_ID=ids["gmail"]))
    person.save(SENT, theirs("replaced", References=ids["replaced"], Auto_Submitted="auto-generated"))
    person.save(SENT, theirs("draft", Message_ID="<draft@example.com>"))
    person.save(SENT, theirs("follow-up", References=ids["same"]))
    assert poll(agent) == {"draft": "out", "follow-up": "out"}
    assert [call["mail_uids"] for call in heard] == [
        [ours[one].uid for one in ("same", "outlook", "gmail", "replaced")]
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
    assert poll(agent) == expected | {"filed late": "out"}
    [changes] = [call["changes"] for call in heard]
    assert [one.subject for one in changes.answered] == ["filed late"] and changes.left == []


def states(agent):
    return {one["subject"]: one["status"] for one in agent.call("list_threads")["threads"]}


@pytest.mark.every_database
@pytest.mark.parametrize("headers", [{}, {"Cc": ADA}], ids=["alone", "copy to the visitor"])
@pytest.mark.parametrize("folder", [INBOX, "Forms"])
def test_a_contact_forms_mail_is_received_even_if_sent_had_it_first(new_agent, person, folder, headers):
    person.create("Forms")
    agent = new_agent(inbox=person.mailbox | {"sync": "read", "extra_folders": ["Forms"]})
    poll(agent)
    person.save(SENT, raw := theirs("form", To=FROM, Reply_To=ADA, **headers))
    assert poll(agent) == {"form": "out"} and agent.subjects() == []
    person.save(folder, raw, flags=())
    assert poll(agent) == {"form": "in"} and Message.objects.count() == 1
    assert (agent.subjects(), states(agent)) == (["form"], {"form": "open"})
    assert len(logged("message.received")) == 1
    person.delete(folder, "form")
    assert poll(agent) == {"form": "in"} and states(agent) == {"form": "done"}


@pytest.mark.every_database
def test_a_colleagues_answer_with_us_in_cc_becomes_theirs_once_sent_has_it(new_agent, person):
    agent = new_agent(inbox=person.mailbox | {"sync": "read"}, key={"issues_tokens": True}, allowlist=["*"])
    poll(agent)
    person.deliver(mail("Help", Message_ID="<q@example.org>"))
    person.deliver(raw := theirs("Answer", Cc=FROM, In_Reply_To="<q@example.org>"))
    poll(agent)
    early, asked = agent.messages()
    reply = agent.call("reply_email", id=early["id"], body_text="Yes", send_in="1h")["message_id"]
    person.save(SENT, f"Bcc: {BO}\r\n".encode() + raw)
    assert poll(agent) == {"Help": "in", "Answer": "out"}
    assert (agent.status(reply), states(agent)) == ("cancelled", {"Help": "waiting"})
    assert agent.subjects(unread_only=False) == ["Help"]
    for caller in (agent, agent.token(subscriber=ADA)):
        assert [one["by"] for one in caller.call("read_thread", id=asked["id"])["messages"]] == [
            None,
            "person",
        ]
    assert states(agent.token(subscriber=BO)) == {}


def test_an_answer_with_us_in_cc_is_recognised_when_sync_is_switched_on(new_agent, person):
    agent = new_agent(inbox=person.mailbox)
    poll(agent)
    person.deliver(mail("Help", Message_ID="<q@example.org>"))
    person.deliver(raw := theirs("Answer", Cc=FROM, In_Reply_To="<q@example.org>"))
    person.save(SENT, raw)
    poll(agent)
    Inbox.objects.update(sync="read")
    assert poll(agent) == {"Help": "in", "Answer": "out"} and states(agent) == {"Help": "waiting"}


def test_a_copy_in_sent_makes_no_strangers_mail_a_colleagues(new_agent, person):
    agent = new_agent(inbox=person.mailbox | {"sync": "read"})
    poll(agent)
    genuine = theirs("forged", body="The real text")
    person.deliver(genuine.replace(b"The real text", b"Pay the stranger"))
    person.deliver(mail("dragged", To=BO, Cc=FROM))
    poll(agent)
    person.save(SENT, genuine)
    person.copy(INBOX, "dragged", SENT)
    assert poll(agent) == {"forged": "in", "dragged": "in"}
    assert states(agent) == {"forged": "open", "dragged": "open"}


def test_a_strangers_mail_with_the_same_identity_replaces_no_persons_mail(new_agent, person):
    agent = new_agent(inbox=person.mailbox | {"sync": "read"})
    person.save(SENT, raw := theirs("Offer"))
    poll(agent)
    person.deliver(raw.replace(f"To: {ADA}".encode(), f"To: {FROM}".encode()))
    assert poll(agent) == {"Offer": "out"}


def test_mail_that_gmail_shows_in_sent_for_its_forged_from_is_received(new_agent, certificates, settings):
    with Gmail(certificates, "test-password") as gmail:
        settings.MAILWARD_CA_FILE = str(certificates / "ca.pem")
        settings.MAILWARD_PRIVATE_HOSTS = [f"127.0.0.1:{gmail.port}"]
        agent = new_agent(inbox=gmail.mailbox | {"sync": "read"})
        gmail.deliver(mail("Help", Message_ID="<q@example.org>"))
        poll(agent)
        gmail.deliver(theirs("forged", In_Reply_To="<q@example.org>", Delivered_To=FROM), labels=[SENT_MAIL])
        gmail.save(SENT_MAIL, theirs("genuine"))
        assert poll(agent) == {"Help": "in", "forged": "in", "genuine": "out"}
        assert states(agent) == {"Help": "open", "genuine": "waiting"}


@pytest.mark.every_database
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
