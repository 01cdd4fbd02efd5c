"""What a poll reports of the things that people do in a mailbox."""

import re
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from inboxes import imap
from inboxes.imap import folder as imap_folder
from inboxes.models import Folder, Inbox, Location, Message
from inboxes.signals import mailbox_changed
from inboxes.sync import comparing, following, locating, polls
from tests.support.calls import mail
from tests.support.gmail import ALL_MAIL, Gmail
from tests.support.person import ARCHIVE, INBOX, SENT, TRASH

SERVERS = pytest.mark.parametrize(
    "lacking", [(), ("MOVE", "CONDSTORE", "SPECIAL-USE")], ids=["condstore", "plain"]
)


class Desk:
    """An inbox on a person's mailbox. `poll` returns what it reported, such as {"left a", "+bug b"}."""

    def __init__(self, agent):
        self.agent, self.reported = agent, []

    def note(self, changes, **_):
        for kind in ("answered", "left", "returned"):
            self.reported += [f"{kind} {message.subject}" for message in getattr(changes, kind)]
        self.reported += [f"+{key} {message.subject}" for message, key in changes.labels_added]
        self.reported += [f"-{key} {message.subject}" for message, key in changes.labels_removed]

    def poll(self):
        self.reported, self.result = [], polls.Result(more=True)
        while self.result.more:
            self.result = polls.poll(polls.mailboxes(), self.agent.inbox.pk)
            assert not self.result.failed, self.result.error
        assert len(self.reported) == len(set(self.reported))
        return set(self.reported)

    def set(self, **settings):
        Inbox.objects.filter(name=self.agent.name).update(**settings)

    def stored(self):
        return "".join(sorted(Message.objects.values_list("subject", flat=True)))

    def places(self):
        return sorted(Location.objects.values_list("message__subject", "folder__name"))


@pytest.fixture
def follow(new_agent):
    desks = []

    def follow(person, subjects="", **settings):
        for subject in subjects:
            person.deliver(mail(subject))
        desk = Desk(new_agent(inbox=person.mailbox | {"sync": "read", "labels": ["bug", "To do"]} | settings))
        desks.append(desk)
        mailbox_changed.connect(desk.note)
        return desk

    yield follow
    for desk in desks:
        mailbox_changed.disconnect(desk.note)


@SERVERS
def test_flags_moves_and_deletions_are_each_reported_once(follow, new_person, lacking):
    person = new_person(*lacking)
    desk = follow(person, "abcde")
    assert desk.poll() == set()
    person.flag(INBOX, "a", "\\Answered", "BUG", "to_do", "other")
    person.move(INBOX, "b", ARCHIVE)
    person.delete(INBOX, "c")
    person.flag(INBOX, "d", "\\Deleted")
    # The folder is then as large as before.
    person.deliver(mail("f"))
    person.save(INBOX, mail("g"), flags=["\\Answered", "bug", "\\Deleted"])
    first = {"answered a", "+bug a", "+to do a", "left b", "left c", "left d"}
    assert desk.poll() == first | {"answered g", "+bug g", "left g"}
    assert desk.poll() == set()
    person.unflag(INBOX, "a", "bug")
    person.move(ARCHIVE, "b", INBOX)
    person.unflag(INBOX, "d", "\\Deleted")
    person.delete(INBOX, "g")
    assert desk.poll() == {"-bug a", "returned b", "returned d"}
    assert desk.stored() == "abcdefg" and desk.places() == [(subject, INBOX) for subject in "abdef"]


@SERVERS
def test_a_mail_has_left_only_when_no_folder_that_is_read_has_it(follow, new_person, lacking):
    person = new_person(*lacking)
    person.create("Invoices")
    desk = follow(person, "ab", extra_folders=["Invoices"])
    person.flag(INBOX, "a", "bug")
    assert desk.poll() == {"+bug a"}
    person.move(INBOX, "a", "Invoices")
    person.copy(INBOX, "b", "Invoices")
    assert desk.poll() == set()
    person.move(INBOX, "b", TRASH)
    assert desk.poll() == set() and desk.places() == [("a", "Invoices"), ("b", "Invoices")]
    person.move("Invoices", "a", TRASH)
    assert desk.poll() == {"left a"} and desk.stored() == "ab"


def test_a_move_between_two_folders_in_the_middle_of_a_poll_is_no_leaving(follow, new_person, monkeypatch):
    person = new_person("MOVE", "CONDSTORE", "SPECIAL-USE")
    person.create("Invoices")
    desk = follow(person, "a", extra_folders=["Invoices"])
    desk.poll()
    catch_up = following.catch_up

    def move_first(*arguments):
        person.move(INBOX, "a", "Invoices")
        return catch_up(*arguments)

    monkeypatch.setattr(following, "catch_up", move_first)
    assert desk.poll() == set() and desk.places() == [("a", "Invoices")]


@pytest.mark.parametrize("headers", [{}, {"Message_ID": None}], ids=["ids", "no ids"])
def test_a_renumbering_is_no_deletion(follow, person, headers):
    for subject in "abcd":
        person.deliver(mail(subject, **headers))
    desk = follow(person, backfill=3)
    desk.poll()
    person.flag(INBOX, "c", "\\Answered")
    person.move(INBOX, "b", ARCHIVE)
    validity = person.renumber(first_uid=3)
    assert desk.poll() == {"answered c", "left b"}
    assert set(Location.objects.values_list("validity", flat=True)) == {validity}
    person.move(ARCHIVE, "b", INBOX)
    person.delete(INBOX, "d")
    assert desk.poll() == {"returned b", "left d"} and desk.stored() == "bcd"


def test_a_rebuilt_folder_gets_time_to_fill_again(follow, person):
    desk = follow(person, "abc")
    desk.poll()
    for subject in "abc":
        person.move(INBOX, subject, TRASH)
    person.renumber()
    assert desk.poll() == set()
    for subject in "ab":
        person.move(TRASH, subject, INBOX)
    assert desk.poll() == set()
    Folder.objects.exclude(renumbered_at=None).update(renumbered_at=timezone.now() - timedelta(hours=2))
    assert desk.poll() == {"left c"} and desk.places() == [("a", INBOX), ("b", INBOX)]


@pytest.mark.every_database
def test_another_name_for_the_host_is_no_deletion(follow, person, settings):
    desk = follow(person, "ab")
    desk.poll()
    settings.MAILWARD_PRIVATE_HOSTS = [f"localhost:{person.server.port}"]
    desk.set(host="localhost")
    assert desk.poll() == set() and desk.places() == [("a", INBOX), ("b", INBOX)]


@pytest.mark.every_database
def test_earlier_mail_is_located_when_sync_is_switched_on(follow, person, monkeypatch):
    monkeypatch.setattr(locating, "WINDOW", 2)
    monkeypatch.setattr(following, "LOCATING_SECONDS", 0)
    person.deliver(mail("a", Message_ID=None))
    person.deliver(mail("b", Date=None))
    person.create("Invoices")
    desk = follow(person, "cdef", sync="off")
    assert desk.poll() == set() and desk.places() == []
    person.flag(INBOX, "a", "\\Answered")
    person.flag(INBOX, "c", "bug")
    person.move(INBOX, "d", ARCHIVE)
    person.flag(INBOX, "e", "\\Deleted")
    person.move(INBOX, "f", "Invoices")
    desk.set(sync="read", extra_folders=["Invoices"], backfill=0)
    assert desk.poll() == {"answered a", "+bug c", "left d", "left e"}
    assert desk.places() == [*((subject, INBOX) for subject in "abce"), ("f", "Invoices")]
    person.delete(INBOX, "b")
    assert desk.poll() == {"left b"} and desk.stored() == "abcdef"
    desk.set(sync="off", extra_folders=[])
    assert desk.poll() == set() and not Folder.objects.exists()


@pytest.mark.every_database
def test_a_label_that_joins_the_list_is_found_on_mail_that_has_it(follow, person):
    desk = follow(person, "ab")
    person.flag(INBOX, "a", "billing")
    assert desk.poll() == set()
    desk.set(labels=["Billing"], sync="two_way")
    assert desk.poll() == {"+billing a"} and desk.poll() == set()


def test_a_refused_fetch_is_no_deletion(follow, new_person):
    person = new_person("MOVE", "CONDSTORE", "SPECIAL-USE", proxy=True)
    desk = follow(person, "ab")
    desk.poll()
    for answer in ("NO Some messages could not be fetched", "OK Done"):
        person.proxy.refuse(r"FETCH \S+ \(FLAGS\)", answer)
        assert desk.poll() == set() and len(desk.places()) == 2


@SERVERS
def test_commands_are_bounded_and_change_nothing(follow, new_person, lacking, monkeypatch):
    monkeypatch.setattr(comparing, "UIDS_AT_ONCE", 2)
    monkeypatch.setattr(imap_folder, "CHANGES_WINDOW", 2)
    person = new_person(*lacking, proxy=True)
    desk = follow(person, "abcde")
    person.save(SENT, mail("s", To="bo@example.org"), flags=[])
    desk.poll()
    for subject in "ace":
        person.flag(INBOX, subject, "\\Answered")
    assert desk.poll() == {"answered a", "answered c", "answered e"}
    reading = r"CAPABILITY|LOGIN|LOGOUT|ID|LIST|EXAMINE|UID SEARCH|UID FETCH(?!.*BODY\[)"
    assert [command for command in person.proxy.commands if not re.match(reading, command)] == []
    assert person.find(SENT, "s").flags == set()
    person.proxy.commands.clear()
    desk.poll()
    asked = [command.split()[2] for command in person.proxy.commands if "FETCH" in command]
    assert asked == (["1", "1:2", "3:4", "5"] if lacking else [])


@pytest.fixture
def gmail(certificates, settings):
    with Gmail(certificates, "test-password") as server:
        settings.MAILWARD_CA_FILE = str(certificates / "ca.pem")
        settings.MAILWARD_PRIVATE_HOSTS = [f"127.0.0.1:{server.port}"]
        yield server


def test_gmail_shows_one_mail_in_several_folders(follow, gmail):
    gmail.create("Büro", "bug")
    desk = follow(gmail, "ab", labels=["Büro", "bug"], extra_folders=["Büro"])
    desk.poll()
    gmail.save("Büro", gmail.find(INBOX, "a").raw, flags=())
    gmail.save("bug", gmail.find(INBOX, "b").raw, flags=())
    assert desk.poll() == {"+büro a", "+bug b"}
    for subject in "ab":
        gmail.move(INBOX, subject, ALL_MAIL)
    assert desk.poll() == {"left b"} and desk.places() == [("a", "Büro")]
    gmail.save(INBOX, gmail.find("bug", "b").raw, flags=())
    desk.poll()
    gmail.move("bug", "b", ALL_MAIL)
    assert desk.poll() == {"-bug b"} and desk.stored() == "ab"


def test_backfill_is_taken_from_each_folder_and_extra_folders_need_no_sync(follow, person):
    for subject in "xyz":
        person.save("Büro", mail(subject), arrived=time.time() - 86400)
    person.save(SENT, mail("s", To="bo@example.org"))
    desk = follow(person, "abc", sync="off", backfill=2, extra_folders=["Nowhere", "büro"])
    desk.poll()
    assert desk.stored() == "bcyz" and desk.places() == []
    assert "'Nowhere' does not exist" in desk.agent.inbox.last_error
    desk.set(backfill=0)
    person.save("Nowhere", mail("o"), arrived=time.time() - 86400)
    person.save("Nowhere", mail("n"))
    person.save("Büro", mail("w"))
    desk.poll()
    assert desk.stored() == "bcnwyz" and desk.agent.inbox.last_error == ""
    assert set(Message.objects.filter(backfilled=None).values_list("subject", flat=True)) == {"n", "w"}


def test_a_folder_that_cannot_be_opened_or_is_renamed_blocks_no_other(follow, new_person):
    person = new_person(proxy=True)
    person.save("Locked", mail("x"))
    person.save("Invoices", mail("y"))
    desk = follow(person, "a", extra_folders=["Locked", "Invoices"])
    person.proxy.refuse('EXAMINE "Locked"', "NO [NOPERM] Permission denied")
    desk.poll()
    assert desk.stored() == "ay" and "'Locked' could not be opened" in desk.result.error
    with person.open() as client:
        client.rename_folder("Invoices", "Bills")
    person.delete(INBOX, "a")
    assert desk.poll() == {"left a"} and "'Invoices' does not exist" in desk.result.error


def test_a_mail_at_which_the_server_hangs_up_blocks_no_other_folder(follow, new_person):
    person = new_person(proxy=True)
    person.save(SENT, mail("s", To="bo@example.org"))
    desk = follow(person, "a")

    def hang_up_in_sent(command):
        opened = [one for one in person.proxy.commands if one.startswith("EXAMINE")]
        return "BYE Internal error" if "BODY.PEEK[]" in command and SENT in opened[-1] else None

    person.proxy.answer = hang_up_in_sent
    assert all(polls.poll(polls.mailboxes(), desk.agent.inbox.pk).failed for _ in range(2))
    assert desk.stored() == "a"


def test_a_modseq_from_a_server_without_condstore_is_ignored(follow, new_person):
    person = new_person("MOVE", "CONDSTORE", "SPECIAL-USE", proxy=True)
    person.proxy.rewrite = lambda line: line + b"* OK [HIGHESTMODSEQ 7]\r\n" * (b"[UIDNEXT" in line)
    desk = follow(person, "a")
    desk.poll()
    person.flag(INBOX, "a", "\\Answered")
    assert desk.poll() == {"answered a"}


def test_a_folder_object_never_sends_a_command_to_another_folder(follow, person):
    follow(person, "a")
    person.save(SENT, mail("s"))
    server = person.server
    login = imap.Login(server.host, server.port, False, person.user, INBOX, server.password)
    with imap.connect(login, 30) as session:
        inbox, sent = session.open(INBOX), session.open(SENT)
        assert b"Subject: a" in inbox.headers(1) and b"Subject: s" in sent.headers(1)
