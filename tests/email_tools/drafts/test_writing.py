"""The jobs that append and remove a draft, when they are cut off, refused or cannot run."""

import imaplib
from itertools import count
from unittest import mock

import pytest

from inboxes.imap.writing import WritableFolder
from inboxes.models import Inbox, MailboxJob
from inboxes.writeback import dispatcher, failures
from integrations.admin.markup import page_of
from tests.email_tools.drafts.desk import KEEPS_NOTHING, KEEPS_REFERENCES, PROGRAMS, Desk, row
from tests.support.calls import mail, refused
from tests.support.person import DRAFTS
from tests.support.writeback import each_command

ALERT = "1 draft is held up"


@pytest.mark.every_database
@pytest.mark.parametrize(
    ("meanwhile", "lacking"),
    [*((act, ()) for act in ("nothing", "delete", "send", "edit", "cancel")), ("cancel", ("UIDPLUS",))],
)
def test_an_append_that_is_cut_off_at_any_step(new_agent, new_person, lacking, meanwhile):
    desk = Desk(new_agent, new_person(*lacking))
    for step in count():
        subject = f"Step {step}"
        draft = desk.draft(subject, append=False)
        cut_off = desk.write_back_until(step)
        expected = ("draft", 1)
        if meanwhile == "cancel":
            desk.cancel(draft)
            expected = ("cancelled", 0)
        elif subject not in desk.drafts():
            desk.person.save(DRAFTS, mail("A colleague's own draft"))
        elif meanwhile == "delete":
            desk.person.delete(DRAFTS, subject)
            expected = ("cancelled", 0)
        elif meanwhile == "send":
            desk.send(subject, KEEPS_NOTHING)
            expected = ("sent", 0)
        elif meanwhile == "edit":
            desk.edit(subject, KEEPS_REFERENCES)
        desk.write_back()
        desk.poll()
        assert (desk.status(draft), desk.drafts().count(subject)) == expected, step
        assert not MailboxJob.objects.exists()
        if not cut_off:
            break
    assert step >= 4


@pytest.mark.parametrize("lacking", [(), ("UIDPLUS",)])
def test_a_removal_that_is_cut_off_at_any_step_takes_only_the_draft(new_agent, new_person, lacking):
    desk = Desk(new_agent, person := new_person(*lacking))
    person.save(DRAFTS, mail("Marked by the person"), flags=["\\Deleted"])
    for step in count():
        draft = desk.draft(f"Step {step}")
        assert "will be removed" in desk.cancel(draft)["note"]
        cut_off = desk.write_back_until(step)
        desk.write_back()
        desk.poll()
        assert desk.drafts() == [] and "note" not in desk.cancel(draft), step
        if not cut_off:
            break
    assert step >= 4
    assert person.subjects(DRAFTS)[0] == "Marked by the person"
    assert lacking or len(person.list(DRAFTS)) == 1


@pytest.mark.every_database
def test_a_draft_that_is_sent_while_its_removal_is_cut_off_is_sent(desk):
    draft = desk.draft()
    desk.cancel(draft)
    assert desk.write_back_until(2)  # Just before it is marked as deleted.
    desk.send("Offer", KEEPS_NOTHING)
    desk.write_back()
    desk.poll()
    assert desk.status(draft) == "sent"


def test_a_draft_that_is_cancelled_in_time_is_never_appended(desk, person):
    draft = desk.draft(append=False)
    assert desk.cancel(draft) == {"ok": True, "message_id": draft, "status": "cancelled"}
    desk.write_back()
    with person.open() as client:
        assert client.folder_status(DRAFTS)[b"UIDNEXT"] == 1


@pytest.mark.parametrize("program", PROGRAMS)
def test_cancelling_leaves_a_persons_version(desk, program):
    seen, unseen = desk.draft("Seen"), desk.draft("Unseen")
    desk.edit("Seen", program)
    desk.poll()
    desk.edit("Unseen", program)
    assert "person's version of it stays" in desk.cancel(seen)["note"]
    assert "unless a person has edited it" in desk.cancel(unseen)["note"]
    desk.write_back()
    assert desk.drafts() == ["Seen", "Unseen"] and "stays" in desk.check(unseen)["note"]
    desk.send("Unseen", program)
    desk.poll()
    assert (desk.status(seen), desk.status(unseen)) == ("cancelled", "sent")
    refused(desk.agent.post("cancel_email", message_id=unseen), 409, "not_cancellable")


def test_a_colleagues_answer_does_not_revive_a_removed_draft(desk):
    asked = desk.ask()
    draft = desk.draft(answers=asked)
    desk.answer(asked)
    desk.poll()
    desk.cancel(draft)
    desk.write_back()
    desk.answer(asked)
    desk.poll()
    assert desk.status(draft) == "cancelled"


@pytest.mark.every_database
def test_a_refused_append_is_shown_and_can_be_retried(desk, person, admin):
    draft = desk.draft(append=False)
    with mock.patch.object(WritableFolder, "append", side_effect=imaplib.IMAP4.error("[OVERQUOTA] Full")):
        for _ in range(failures.MAX_ATTEMPTS):
            desk.write_back()
    # This leaves a gap in the UIDs, which must not be taken for the draft's.
    person.save(DRAFTS, mail("Passing"))
    person.delete(DRAFTS, "Passing")
    desk.poll()
    note = desk.check(draft)["note"]
    assert "not in the Drafts folder yet" in note and "OVERQUOTA" not in note
    assert ALERT in admin.read("/admin/") and "OVERQUOTA" in admin.read(page_of(row(draft)))
    failures.retry(desk.agent.inbox)
    desk.write_back()
    assert desk.drafts() == ["Offer"] and ALERT not in admin.read("/admin/")


@pytest.mark.every_database
def test_writes_wait_while_sync_is_off(desk, admin):
    withdrawn, waiting = desk.draft("Withdrawn"), desk.draft("Waiting", append=False)
    desk.set_inbox(sync="off")
    assert "cannot be removed" in desk.cancel(withdrawn)["note"]
    dispatcher.wake_due()
    desk.poll()
    desk.write_back()
    assert desk.drafts() == ["Withdrawn"] and "sync is switched off" in desk.check(waiting)["note"]
    assert ALERT in admin.read("/admin/")
    desk.set_inbox(sync="two_way")
    desk.poll()
    desk.write_back()
    assert desk.drafts() == ["Waiting"]


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_job_writes_nothing_if_sync_is_switched_off_while_it_logs_in(desk, cancelled):
    draft = desk.draft(append=cancelled)
    if cancelled:
        desk.cancel(draft)
    with each_command(lambda command, answered: command.startswith("LIST") and desk.set_inbox(sync="read")):
        desk.write_back()
    assert desk.drafts() == ["Offer"] * cancelled


def test_a_folder_that_is_away_for_a_while_loses_no_draft(desk, person):
    stored, waiting = desk.draft("Stored"), desk.draft("Waiting", append=False)
    with person.open() as client:
        client.rename_folder(DRAFTS, "Kladde")
    desk.poll()
    desk.write_back()
    for draft in (stored, waiting):
        assert desk.status(draft) == "draft" and "no Drafts folder" in desk.check(draft)["note"]
    desk.set_inbox(drafts_folder="Kladde")
    desk.poll()
    desk.write_back()
    assert (desk.status(stored), person.subjects("Kladde")) == ("draft", ["Stored", "Waiting"])
    desk.cancel(stored)
    desk.write_back()
    assert person.subjects("Kladde") == ["Waiting"]


def test_a_draft_outlives_its_inbox(desk, admin):
    draft = desk.draft()
    Inbox.objects.filter(pk=desk.inbox_id).delete()
    assert "inbox has been deleted" in desk.check(draft)["note"] and ALERT in admin.read("/admin/")
    assert "cannot be removed" in desk.cancel(draft)["note"]
