"""Following and writing back at Gmail, against a stand-in."""

import pytest

from inboxes.models import Message
from tests.support.calls import ADA, FROM, mail
from tests.support.gmail import ALL_MAIL, DRAFTS, INBOX, SENT, TRASH
from tests.support.inprocess import logged, work


@pytest.fixture
def desk(desk_of, gmail):
    desk = desk_of(gmail)
    desk.receive("Help", Message_ID="<help@example.org>")
    return desk


def test_done_removes_only_the_inbox_label(desk, gmail):
    gmail.label("Help", add=["Customers"])
    for status, labels in (("done", {"Customers"}), ("open", {"Customers", INBOX})):
        desk.update("Help", status=status)
        desk.write_all()
        desk.poll()
        assert (gmail.labels("Help"), desk.thread("Help")["status"]) == (labels, status)
    assert not [one for one in gmail.commands if any(word in one for word in ("COPY", "MOVE", "Deleted"))]
    assert (gmail.subjects(ALL_MAIL), len(logged("thread.updated"))) == (["Help"], 2)


def test_open_does_not_put_a_persons_sent_mail_into_the_inbox(desk, gmail):
    gmail.save(SENT, mail("Re: Help", sender=FROM, To=ADA, In_Reply_To="<help@example.org>"))
    desk.poll()
    assert desk.thread("Help")["status"] == "waiting"
    desk.update("Help", status="done")
    desk.update("Help", status="open")
    desk.write_all()
    assert (gmail.labels("Help"), gmail.labels("Re: Help")) == ({INBOX}, {SENT})


@pytest.mark.parametrize("folder", [ALL_MAIL, TRASH, "Customers"])
def test_a_person_files_a_mail_and_brings_it_back(desk, gmail, folder):
    gmail.move(INBOX, "Help", folder)
    desk.poll()
    assert (desk.thread("Help")["status"], desk.agent.subjects()) == ("done", [])
    gmail.move(folder, "Help", INBOX)
    desk.poll()
    assert (desk.thread("Help")["status"], Message.objects.count()) == ("open", 1)


def test_mail_in_the_bin_stays_there(desk, gmail):
    desk.update("Help", status="done")
    desk.write_all()
    desk.update("Help", status="open", add_labels=["billing"])
    gmail.delete(ALL_MAIL, "Help")
    desk.write_all()
    assert gmail.labels("Help") == {TRASH}


@pytest.mark.every_database
def test_labels_go_both_ways_under_their_own_names(desk, gmail):
    desk.update("Help", add_labels=["to do", "größe"])
    desk.write_all()
    assert (gmail.labels("Help"), gmail.find(INBOX, "Help").flags) == ({INBOX, "To do", "Größe"}, set())
    gmail.label("Help", add=["Billing", "Customers"], remove=["Größe"])
    desk.poll()
    assert desk.thread("Help")["labels"] == ["billing", "To do"]
    desk.update("Help", status="done")
    desk.update("Help", remove_labels=["billing"])
    desk.write_all()
    desk.poll()
    assert (gmail.labels("Help"), desk.thread("Help")["labels"]) == ({"To do", "Customers"}, ["To do"])


def test_a_filters_label_comes_with_the_mail(desk, gmail):
    gmail.deliver(mail("Invoice"), labels=["billing"])
    desk.poll()
    assert desk.thread("Invoice")["labels"] == ["billing"]


def test_a_label_never_moves_mail(desk_of, gmail):
    labels = ["\\Trash", "[Gmail]/Bin", "Inbox", "Invoices"]
    gmail.create("Invoices")
    desk = desk_of(gmail, inbox={"labels": labels, "extra_folders": ["Invoices"]})
    desk.receive("Help")
    for change in ("add_labels", "remove_labels"):
        desk.update("Help", **{change: labels})
        desk.write_all()
        assert gmail.labels("Help") == {INBOX}


def test_mail_with_two_read_labels_is_stored_once_and_keeps_the_other(desk_of, gmail):
    gmail.create("Invoices")
    desk = desk_of(gmail, inbox={"extra_folders": ["Invoices"]})
    gmail.deliver(mail("Help"), labels=["Invoices"])
    desk.poll()
    desk.update("Help", status="done")
    desk.write_all()
    desk.poll()
    assert (gmail.labels("Help"), desk.thread("Help")["status"]) == ({"Invoices"}, "done")


def test_an_archive_folder_that_is_set_is_a_label(desk_of, gmail):
    gmail.create("Done")
    desk = desk_of(gmail, inbox={"archive_folder": "Done"})
    desk.receive("Help")
    for status, labels in (("done", {"Done"}), ("open", {INBOX})):
        desk.update("Help", status=status)
        desk.write_all()
        assert gmail.labels("Help") == labels


@pytest.mark.every_database
def test_with_all_mail_hidden_the_mail_is_only_marked_as_seen(desk, gmail):
    gmail.hidden.add(ALL_MAIL)
    desk.update("Help", status="done")
    desk.write_all()
    assert gmail.find(INBOX, "Help").flags == {"\\seen"}


def test_gmail_files_a_reply_itself(desk_of, submission, gmail):
    submission.on_taken = gmail.file_sent
    desk = desk_of(gmail, {"provider": "mailbox"}, submission.inbox_keys)
    desk.receive("Help")
    desk.reply("Help")
    desk.write_all()
    desk.poll()
    assert not [command for command in gmail.commands if command.startswith("APPEND")]
    assert (gmail.subjects(SENT), gmail.find(INBOX, "Help").flags) == (["Re: Help"], {"\\answered", "\\seen"})
    assert (desk.thread("Help")["count"], Message.objects.count()) == (2, 1)


def test_mail_sent_by_another_provider_and_drafts_are_appended(desk, gmail):
    desk.reply("Help")
    desk.agent.send(to=ADA, subject="Later", draft=True)
    work()
    desk.write_all()
    assert (gmail.labels("Re: Help"), gmail.labels("Later")) == ({SENT}, {DRAFTS})
