"""`done` and `open` move a thread's mail, whatever the server lacks and wherever a job is cut off."""

import pytest

from inboxes.models import Inbox, Location, Unread
from tests.support.calls import mail
from tests.support.inprocess import logged
from tests.support.person import ARCHIVE, INBOX, SENT, TRASH
from tests.support.writeback import age_jobs, hang_up

PROJECTS = "Projects"


def places(person, subject="Help"):
    """The folders that have a copy which is not marked as deleted."""
    folders = (INBOX, ARCHIVE, TRASH, PROJECTS)
    return [
        folder
        for folder in folders
        for one in person.list(folder)
        if one.mail["Subject"] == subject and "\\deleted" not in one.flags
    ]


@pytest.fixture
def closing(desk_of, new_person):
    """A function that gives a desk whose thread "Help" is done, with the move still to be made."""

    def make(*lacking, **options):
        person = new_person(*lacking)
        person.create(PROJECTS)
        desk = desk_of(person, **options)
        desk.receive("Help")
        desk.update("Help", status="done")
        return desk, person

    return make


@pytest.mark.parametrize("lacking", [(), ("MOVE",), ("MOVE", "UIDPLUS"), ("UIDPLUS",)])
def test_a_thread_goes_to_the_archive_and_back(desk_of, new_person, lacking):
    person = new_person(*lacking)
    person.create(PROJECTS)
    desk = desk_of(person)
    person.deliver(mail("Marked"))
    desk.receive("Help", Message_ID="<help@example.org>")
    desk.receive("Re: Help", In_Reply_To="<help@example.org>")
    person.flag(INBOX, "Marked", "\\Deleted")
    person.flag(INBOX, "Help", "\\Flagged")

    desk.update("Help", status="done")
    commands = desk.commands()
    desk.poll()
    assert (places(person), places(person, "Re: Help")) == ([ARCHIVE], [ARCHIVE])
    assert person.find(ARCHIVE, "Help").flags == {"\\flagged"}
    desk.update("Help", status="open")
    commands += desk.commands()
    desk.poll()

    assert (places(person), places(person, "Re: Help")) == ([INBOX], [INBOX])
    assert person.find(INBOX, "Marked").flags == {"\\deleted"}
    assert any("MOVE" in command for command in commands) == ("MOVE" not in lacking)
    assert any("EXPUNGE" in command for command in commands) == (lacking == ("MOVE",))
    assert not any(command.startswith(("EXPUNGE", "CLOSE")) for command in commands)
    assert desk.thread("Help")["status"] == "open"
    assert {"Help", "Re: Help"} <= set(desk.agent.subjects())
    thread_id = desk.thread("Help")["id"]
    assert [
        one.agent_id is None for one in logged("thread.updated") if one.data["thread_id"] == thread_id
    ] == [False] * 2


@pytest.mark.every_database
def test_mail_goes_back_to_its_own_folder_and_sent_mail_stays(desk_of, person):
    person.create(PROJECTS)
    desk = desk_of(person, inbox={"extra_folders": [PROJECTS]})
    person.save(PROJECTS, mail("Help", Message_ID="<help@example.org>"))
    person.save(SENT, mail("Re: Help", sender="agent@example.com", In_Reply_To="<help@example.org>"))
    desk.poll()
    for status, folder in (("done", ARCHIVE), ("open", PROJECTS)):
        desk.update("Help", status=status)
        desk.write_all()
        assert (places(person), person.subjects(SENT)) == ([folder], ["Re: Help"])


def test_without_an_archive_the_mail_is_marked_as_seen(closing):
    desk, person = closing()
    with person.open() as client:
        client.delete_folder(ARCHIVE)
    desk.write_all()
    desk.update("Help", status="open")
    desk.write_all()
    assert person.find(INBOX, "Help").flags == {"\\seen"}


def test_an_archive_that_is_set_but_missing_is_an_error(closing):
    desk, person = closing(inbox={"archive_folder": "Erledigt & weg"})
    desk.write()
    assert "'Erledigt & weg' does not exist" in desk.jobs.get().last_error
    person.create("Erledigt & weg")
    desk.write_all()
    assert person.find("Erledigt & weg", "Help").flags == set()


def test_open_brings_back_what_a_person_archived_but_not_what_they_binned(desk, person):
    person.create(PROJECTS)
    for subject, folder in (("Help", ARCHIVE), ("Binned", TRASH)):
        desk.receive(subject)
        person.move(INBOX, subject, folder)
        desk.poll()
        desk.update(subject, status="open")
    desk.write_all()
    assert (places(person), places(person, "Binned")) == ([INBOX], [TRASH])


def test_a_second_copy_in_the_archive_stays_there(closing):
    desk, person = closing()
    person.copy(INBOX, "Help", ARCHIVE)
    desk.update("Help", status="open")
    desk.write_all()
    assert places(person) == [INBOX, ARCHIVE]


@pytest.mark.parametrize("polled", [False, True])
@pytest.mark.parametrize("path", [[TRASH], [PROJECTS], [TRASH, INBOX]])
def test_a_persons_move_stands(closing, path, polled):
    desk, person = closing(inbox={"extra_folders": [PROJECTS]})
    for source, target in zip([INBOX, *path], path, strict=False):
        person.move(source, "Help", target)
        if polled:
            desk.poll()
    desk.write_all()
    assert places(person) == path[-1:]


def test_mail_that_a_person_has_marked_as_deleted_is_left_alone(closing):
    desk, person = closing("MOVE")
    person.flag(INBOX, "Help", "\\Deleted")
    desk.write_all()
    assert (person.subjects(), person.subjects(ARCHIVE)) == (["Help"], [])


@pytest.mark.every_database
@pytest.mark.parametrize("headers", [{}, {"Message_ID": None}, {"Date": None}, {"Message_ID": "<unclosed@x"}])
def test_after_a_renumbering_the_mail_is_found_again(desk, person, headers):
    """The twin differs only in its text, and gets the UID that the mail had."""
    same = {"Date": "Mon, 1 Jun 2026 10:00:00 +0000", "Message_ID": "<help@example.org>"} | headers
    person.deliver(mail("Help", "First", **same).replace(b"<unclosed@x>", b"<unclosed@x"))
    desk.poll()
    desk.update("Help", status="done")
    other_id = {"Message_ID": "<twin@example.org>"} if same["Message_ID"] and same["Date"] else {}
    person.move(INBOX, "Help", TRASH)
    person.deliver(mail("Help", "Other", **same | other_id))
    person.list()
    person.move(TRASH, "Help", INBOX)
    person.renumber()
    desk.write_all()
    texts = [[one.mail.get_content().strip() for one in person.list(name)] for name in (INBOX, ARCHIVE)]
    assert texts == [["Other"], ["First"]]


def test_a_stored_uid_that_names_another_mail_is_not_used(closing):
    desk, person = closing()
    person.deliver(mail("Other"))
    Location.objects.update(uid=person.find(INBOX, "Other").uid)
    desk.write_all()
    assert "Other" in person.subjects()


def test_mail_from_before_sync_was_switched_on_is_archived(desk_of, person):
    desk = desk_of(person, inbox={"sync": "off"})
    desk.receive("Help")
    Inbox.objects.update(sync="two_way")
    desk.update("Help", status="done")
    desk.write_all()
    assert (person.subjects(), person.subjects(ARCHIVE)) == ([], ["Help"])


@pytest.mark.parametrize("answered", [False, True])
@pytest.mark.parametrize("command", ["UID MOVE", "UID COPY", "UID STORE", "UID EXPUNGE"])
def test_a_poll_does_not_take_a_cut_off_move_for_a_persons(closing, command, answered):
    desk, person = closing(*[] if command == "UID MOVE" else ["MOVE"])
    desk.update("Help", status="open")
    desk.write_until(command, answered=answered)
    desk.poll()
    assert desk.thread("Help")["status"] == "open"
    desk.write_all()
    desk.poll()
    assert (person.subjects(), person.subjects(ARCHIVE)) == (["Help"], [])
    assert (desk.thread("Help")["status"], desk.agent.subjects(), Unread.objects.count()) == (
        "open",
        ["Help"],
        1,
    )


@pytest.mark.parametrize(
    ("command", "source", "target", "expected"),
    [
        # The person files the original, so our copy is one too many.
        ("UID COPY", INBOX, PROJECTS, [PROJECTS]),
        ("UID COPY", INBOX, ARCHIVE, [ARCHIVE]),
        # They bin one of the two, maybe only because there are two.
        ("UID COPY", INBOX, TRASH, [ARCHIVE, TRASH]),
        ("UID COPY", ARCHIVE, TRASH, [ARCHIVE, TRASH]),
        ("UID COPY", INBOX, None, [ARCHIVE]),
        ("UID COPY", ARCHIVE, None, [ARCHIVE]),
        # The server has confirmed our copy, and they take it over.
        ("UID STORE", ARCHIVE, PROJECTS, [PROJECTS]),
        ("UID STORE", ARCHIVE, INBOX, [INBOX]),
        ("UID STORE", ARCHIVE, TRASH, [INBOX, TRASH]),
        ("UID STORE", ARCHIVE, None, [INBOX]),
    ],
)
def test_a_person_acts_on_a_half_made_move(closing, command, source, target, expected):
    desk, person = closing("MOVE")
    desk.write_until(command, answered=command == "UID COPY", then=hang_up)
    assert places(person) == [INBOX, ARCHIVE]
    if target:
        person.move(source, "Help", target)
    else:
        person.delete(source, "Help")
    desk.write_all()
    assert places(person) == expected


def test_a_copy_in_a_bin_without_its_mark_does_not_replace_the_original(closing):
    desk, person = closing("MOVE")
    person.create("Gelöschte Elemente")
    desk.write_until("UID STORE", answered=False)
    person.move(ARCHIVE, "Help", "Gelöschte Elemente")
    desk.write_all()
    assert places(person) == [INBOX]


def test_a_flag_set_during_a_half_made_move_is_kept(closing):
    desk, person = closing("MOVE")
    person.flag(INBOX, "Help", "\\Seen")
    desk.write_until("UID COPY")
    person.flag(INBOX, "Help", "\\Flagged", "billing")
    person.unflag(INBOX, "Help", "\\Seen")
    desk.write_all()
    assert (person.subjects(), person.find(ARCHIVE, "Help").flags) == ([], {"\\flagged", "billing"})
    assert desk.thread("Help")["labels"] == ["billing"]


@pytest.mark.parametrize("folder", [INBOX, ARCHIVE])
def test_a_renumbering_during_a_half_made_move(closing, folder):
    desk, person = closing("MOVE")
    desk.write_until("UID COPY")
    person.renumber(folder, first_uid=7)
    desk.write_all()
    assert places(person) == [ARCHIVE]


def test_a_refused_copy_deletes_nothing(desk_of, new_person):
    person = new_person("MOVE", proxy=True)
    desk = desk_of(person)
    desk.receive("Help")
    desk.update("Help", status="done")
    person.proxy.refuse("UID COPY", "NO [OVERQUOTA] Quota exceeded")
    desk.write()
    assert "Quota exceeded" in desk.jobs.get().last_error and person.find(INBOX, "Help").flags == set()
    person.proxy.behave()
    desk.write_all()
    assert (person.subjects(), person.subjects(ARCHIVE)) == ([], ["Help"])


def test_a_copy_that_is_confirmed_but_not_made_deletes_nothing(desk_of, new_person):
    person = new_person("MOVE", proxy=True)
    desk = desk_of(person)
    desk.receive("Help")
    desk.update("Help", status="done")
    person.proxy.refuse("UID COPY", "OK Copied")
    desk.write()
    assert "does not list it" in desk.jobs.get().last_error
    age_jobs(minutes=1)
    desk.write()
    assert (person.find(INBOX, "Help").flags, person.proxy.count("UID COPY")) == (set(), 1)
