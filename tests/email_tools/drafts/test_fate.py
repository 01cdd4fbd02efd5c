"""What becomes of a draft when a person edits, sends or deletes it."""

import imaplib
import time
from unittest import mock

import pytest

from email_tools.drafts import fate
from inboxes.imap.writing import WritableFolder
from inboxes.models import Message
from tests.email_tools.drafts.desk import (
    KEEPS_ID,
    KEEPS_NOTHING,
    KEEPS_REFERENCES,
    PROGRAMS,
    rewritten,
    row,
)
from tests.support.calls import ADA, FROM, OWNER, mail
from tests.support.inprocess import logged, pass_time, work
from tests.support.person import DRAFTS, SENT, TRASH

QUESTION, PERSONS = (None, "Hello"), ("person", "My own words.")


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_sent_draft_is_shown_once_in_the_persons_words(desk, person, provider, program):
    reply, first = desk.draft(answers=desk.ask()), desk.draft("Offer", bcc=["bo@example.org"])
    for subject in ("Re: Help", "Offer"):
        desk.send(subject, program)
    desk.poll()
    assert desk.thread(reply) == ("waiting", [QUESTION, PERSONS])
    assert desk.thread(first) == ("waiting", [PERSONS])
    assert [one["count"] for one in desk.agent.call("list_threads")["threads"]] in ([1, 2], [2, 1])

    checked = desk.check(first)
    assert [event["type"] for event in checked["events"]] == ["draft", "sent"]
    assert [one["status"] for one in checked["recipients"]] == ["sent", "unknown"]
    assert checked["sent_as"] == str(Message.objects.get(subject="Offer").uid)
    assert [entry.data["by"] for entry in logged("email.sent")] == ["person", "person"]
    work()
    desk.write_back()
    assert (provider.sent, person.subjects(SENT)) == ([], ["Re: Help", "Offer"])


@pytest.mark.every_database
def test_a_draft_is_sent_even_if_its_cc_copy_is_read_before_the_one_in_sent(desk, person):
    reply = desk.draft(answers=desk.ask())
    raw = f"Cc: {FROM}\r\n".encode() + rewritten(person.find(DRAFTS, "Re: Help").raw, KEEPS_ID, PERSONS[1])
    person.deliver(raw)
    desk.poll()
    person.save(SENT, raw)
    person.delete(DRAFTS, "Re: Help")
    desk.poll()
    assert (desk.status(reply), desk.thread(reply)) == ("sent", ("waiting", [QUESTION, PERSONS]))


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_persons_versions_are_followed(desk, program):
    drafts = [desk.draft(answers=desk.ask()), desk.draft("Offer")]
    for text in ("Second try.", "Third try."):
        for subject in ("Re: Help", "Offer"):
            desk.edit(subject, program, text)
        desk.poll()
        assert [desk.status(draft) for draft in drafts] == ["draft", "draft"]
    desk.send("Offer", KEEPS_ID)
    desk.person.delete(DRAFTS, "Re: Help")
    desk.poll()
    assert [desk.status(draft) for draft in drafts] == ["cancelled", "sent"]
    assert desk.thread(drafts[1]) == ("waiting", [PERSONS])


def test_a_deleted_draft_is_cancelled_until_an_answer_shows_up(desk, person):
    asked = desk.ask()
    draft = desk.draft(answers=asked)
    person.move(DRAFTS, "Re: Help", TRASH)
    desk.poll()
    assert (desk.status(draft), desk.thread(draft)) == ("cancelled", ("open", [QUESTION]))
    assert desk.agent.subjects() == ["Help"]
    desk.answer(asked)
    desk.poll()
    assert desk.status(draft) == "sent"
    assert desk.thread(draft) == ("waiting", [QUESTION, ("person", "Refunded.")])


def test_it_stays_a_draft_until_it_leaves_the_folder(desk, person):
    asked = desk.ask()
    draft = desk.draft(answers=asked)
    desk.answer(asked)
    desk.poll()
    assert desk.status(draft) == "draft"
    person.flag(DRAFTS, "Re: Help", "\\Deleted")
    desk.poll()
    assert desk.status(draft) == "sent"


def test_sending_it_in_the_middle_of_a_poll_never_cancels_it(desk, monkeypatch):
    draft, look = desk.draft(), fate.look_at_folder

    def look_then_send(*arguments):
        look(*arguments)
        monkeypatch.undo()
        desk.send("Offer")

    monkeypatch.setattr(fate, "look_at_folder", look_then_send)
    desk.poll()
    desk.poll()
    assert [event["type"] for event in desk.check(draft)["events"]] == ["draft", "sent"]


def test_a_drafts_folder_that_cannot_be_read_holds_up_no_mail(desk):
    draft = desk.draft()
    with mock.patch.object(WritableFolder, "headers", side_effect=imaplib.IMAP4.error("Try later")):
        desk.ask()
    assert desk.status(draft) == "draft" and "Drafts folder could not be read" in desk.agent.inbox.last_error


def test_older_and_automated_mail_does_not_stand_for_it(desk, person):
    asked = desk.ask()
    draft = desk.draft(answers=asked)
    answers = {"sender": FROM, "To": ADA, "In_Reply_To": Message.objects.get(uid=asked).internet_message_id}
    person.save(SENT, mail("Moved here", **answers), arrived=time.time() - 3600)
    person.save(SENT, mail("Away", Auto_Submitted="auto-replied", **answers))
    # Anyone can send the mailbox a mail with the draft's Message-ID.
    person.deliver(mail("Forged", sender=FROM, Message_ID=row(draft).internet_message_id))
    person.delete(DRAFTS, "Re: Help")
    desk.poll()
    assert desk.status(draft) == "cancelled"


def test_a_second_draft_is_not_taken_for_the_first(desk, person):
    asked = desk.ask()
    first = desk.draft(answers=asked)
    second = desk.draft("Another", in_reply_to_inbound_id=asked)
    desk.edit("Another", KEEPS_REFERENCES)
    person.delete(DRAFTS, "Re: Help")
    desk.poll()
    assert (desk.status(first), desk.status(second)) == ("cancelled", "draft")
    desk.send("Another", KEEPS_REFERENCES)
    desk.poll()
    assert (desk.status(first), desk.status(second)) == ("cancelled", "sent")


def test_a_first_mail_without_a_trace_must_fit_exactly_one_draft(desk, person):
    twins = [desk.draft("Twin", body_text=text) for text in ("One", "Two")]
    other = desk.draft("Offer")
    person.save(SENT, rewritten(person.list(DRAFTS)[0].raw, KEEPS_NOTHING, "Which one?"))
    for folder in (SENT, DRAFTS):
        person.save(folder, mail("Offer", sender=FROM, To="bo@example.org"))
    with person.open(DRAFTS) as client:
        client.delete_messages(client.search()[:3])
    desk.poll()
    assert [desk.status(draft) for draft in (*twins, other)] == ["cancelled"] * 3


def test_a_first_mail_that_reaches_sent_late_is_still_recognised(desk, person):
    draft, raw = desk.draft(), person.find(DRAFTS, "Offer").raw
    person.delete(DRAFTS, "Offer")
    desk.poll()
    assert desk.status(draft) == "cancelled"
    person.save(SENT, rewritten(raw, KEEPS_NOTHING, PERSONS[1]))
    desk.poll()
    assert (desk.status(draft), desk.thread(draft)) == ("sent", ("waiting", [PERSONS]))


def test_a_follow_up_to_the_agents_words_is_cancelled(desk, provider):
    draft = desk.draft(to=OWNER)
    follow_up = desk.agent.call("reply_email", id=draft, body_text="Any news?", send_in="1h")["message_id"]
    desk.send("Offer")
    desk.poll()
    pass_time(hours=2)
    work()
    assert (desk.status(draft), desk.status(follow_up), provider.sent) == ("sent", "cancelled", [])


def test_a_delivery_report_leaves_a_sent_draft_alone(desk, person):
    draft = desk.draft()
    desk.send("Offer")
    desk.poll()
    person.deliver(
        f"From: MAILER-DAEMON@example.com\nTo: {FROM}\nSubject: Undelivered\nMIME-Version: 1.0\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n"
        "--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; mx.example.com\n\n"
        f"Final-Recipient: rfc822; {ADA}\nAction: failed\nStatus: 5.1.1\n\n"
        f"--b\nContent-Type: text/rfc822-headers\n\nMessage-ID: {row(draft).internet_message_id}\n\n"
        "--b--\n".encode()
    )
    desk.poll()
    assert Message.objects.filter(subject="Undelivered").exists() and desk.status(draft) == "sent"


def test_an_answer_to_the_sent_draft_joins_its_thread(desk, person):
    draft = desk.draft()
    desk.send("Offer", KEEPS_NOTHING)
    desk.poll()
    person.deliver(mail("Re: Offer", "Yes.", In_Reply_To=person.find(SENT, "Offer").mail["Message-ID"]))
    desk.poll()
    assert desk.thread(draft) == ("open", [PERSONS, (None, "Yes.")])


def test_an_agent_that_does_not_read_the_inbox_keeps_its_own_mail(desk):
    desk.agent.inbox.agents.clear()
    draft = desk.draft()
    desk.send("Offer")
    desk.poll()
    checked = desk.check(draft)
    assert checked["status"] == "sent" and "sent_as" not in checked and row(draft).is_shown


@pytest.mark.parametrize("program", [KEEPS_ID, KEEPS_REFERENCES])
def test_a_draft_is_sent_also_where_the_inbox_reads_another_folder(desk, person, program):
    person.create("Agent")
    desk.set_inbox(folder="Agent")
    desk.poll()
    draft = desk.draft()
    desk.send("Offer", program)
    desk.poll()
    assert (desk.status(draft), desk.thread(draft)) == ("sent", ("waiting", [PERSONS]))


def test_a_new_uidvalidity_is_no_deletion_and_no_old_uid_is_used(desk, person):
    ours, edited = desk.draft("Ours"), desk.draft("Edited")
    desk.edit("Edited")
    person.save(DRAFTS, mail("Theirs"))
    person.renumber(DRAFTS, first_uid=50)
    desk.poll()
    assert (desk.status(ours), desk.status(edited)) == ("draft", "draft")
    person.renumber(DRAFTS, first_uid=49)
    for draft in (ours, edited):
        desk.cancel(draft)
    desk.write_back()
    assert sorted(desk.drafts()) == ["Edited", "Theirs"]
