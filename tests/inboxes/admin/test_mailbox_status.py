"""What the inbox's page and the front page say about a shared mailbox."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from inboxes.models import HistoryImport, IdleConnection, Inbox, MailboxJob
from inboxes.sync import polls
from inboxes.writeback import dispatcher, failures, jobs
from integrations.admin.markup import page_of, url_of
from tests.support.calls import ADA
from tests.support.inprocess import logged
from tests.support.person import ARCHIVE, DRAFTS
from tests.support.visitor import document

RETRY = "Retry failed changes"


@pytest.fixture
def new_shared(member, new_desk, person):
    """Make an agent whose polled mailbox belongs to the member."""

    def make(**inbox):
        desk = new_desk(inbox=person.mailbox | {"sync": "two_way", "owner": "maria", **inbox})
        polls.poll(polls.mailboxes(), desk.inbox.pk)
        return desk

    return make


def folders_shown(visitor, inbox):
    page = document(visitor.get(page_of(inbox)))
    return [
        f"{dt.text}: {dt.getnext().text_content().strip()}" for dt in page.xpath("//*[@id='folders']//dt")
    ]


def test_the_folders_are_listed_with_their_roles_and_what_a_missing_one_means(member, new_shared, person):
    person.create("<b>Bills & co")
    inbox = new_shared(extra_folders=["<b>Bills & co", "Typo"], archive_folder="Gone").inbox
    assert folders_shown(member, inbox) == [
        "Main: INBOX",
        "Extra: <b>Bills & co",
        "Extra: Typo not found The mailbox has no folder of this name.",
        "Sent: Sent",
        "Drafts: Drafts",
        "Archive: not found A thread that is done stays where it is, and is marked as read. "
        "If there is one, name it under Sharing.",
    ]
    assert "'Typo' does not exist" in member.read("/admin/")
    member.save(inbox, sync="read")
    assert not any("Archive" in row for row in folders_shown(member, inbox))
    member.save(inbox, sync="off", extra_folders="")
    assert folders_shown(member, inbox) == []


def test_the_connection_test_names_the_folders_before_anything_is_saved(member, person):
    login = {name: person.mailbox[name] for name in ("host", "port", "username")}
    typed = {**login, "new_password": person.mailbox["password_env"], "_test_connection": "1"}

    def test(**change):
        return member.submit(url_of(Inbox, "add"), {"Accept": "application/json"}, **typed, **change).json()

    answer = test(sync="two_way")
    assert answer["ok"] and f"The archive folder is '{ARCHIVE}'." in answer["text"]
    person.create("Entwürfe")
    # With the accent as a character of its own, as macOS writes it.
    assert "drafts folder is 'Entwürfe'" in test(sync="two_way", drafts_folder="Entwu\u0308rfe")["text"]
    answer = test(sync="read", sent_folder="Typo")
    assert not answer["ok"] and "The login works. The sent folder 'Typo' does not exist." in answer["text"]
    assert "already the main folder" in test(sync="read", sent_folder="INBOX")["text"]
    assert not Inbox.objects.exists()


def test_a_change_that_keeps_failing_is_shown_and_can_be_retried(member, new_member, new_shared, person):
    desk = new_shared()
    inbox, other = desk.inbox, new_member("otto")
    assert RETRY not in member.buttons(inbox)
    member.save(inbox, new_password="not the password")
    desk.send(to=ADA, subject="A draft", draft=True)
    for _ in range(failures.FAILING_FROM):
        MailboxJob.objects.update(due_at=timezone.now())
        dispatcher.run(inbox.pk)
    assert "Save a draft: The server refused the user name or password." in member.read(page_of(inbox))
    assert "1 change could not be written to the mailbox" in member.read("/admin/")
    assert "could not be written" not in other.read("/admin/")
    assert other.client.post(member.buttons(inbox)[RETRY]).status_code == 404

    member.save(inbox, new_password=person.mailbox["password_env"])
    assert "tries 1 change again" in member.press(inbox, RETRY)
    assert logged("settings.changed")[-1].data["changes"] == {"retried_changes": 1}
    dispatcher.run(inbox.pk)
    assert person.subjects(DRAFTS) == ["A draft"]
    assert "could not be written" not in member.read(page_of(inbox)) + member.read("/admin/")


def test_many_failures_are_cut_short_and_stay_text(member, new_shared):
    inbox = new_shared().inbox
    jobs.queue_all(inbox, [MailboxJob(kind="old", order_key=uuid4()) for _ in range(12)])
    MailboxJob.objects.update(due_at=None, attempts=10, last_error="<b>NO</b>")
    text = member.read(page_of(inbox))
    assert "The oldest 10 of 12" in text and text.count("given up old: <b>NO</b>") == 10
    url = member.buttons(inbox)[RETRY]
    member.save(inbox, sync="read")
    assert RETRY not in member.buttons(inbox)
    assert "could not be written" not in member.read(page_of(inbox)) + member.read("/admin/")
    assert b"writes only to a mailbox" in member.client.post(url, follow=True).content
    assert not MailboxJob.objects.exclude(due_at=None).exists()


def test_idle_is_shown_and_needs_a_person_only_when_it_fails(member, new_member, new_shared):
    inbox = new_shared(idle=True).inbox
    assert "No worker holds the connection yet" in member.read(page_of(inbox))
    later = timezone.now() + timedelta(minutes=1)
    IdleConnection.objects.update_or_create(inbox=inbox, defaults={"state": "connected", "due_at": later})
    assert "Connected since" in member.read(page_of(inbox)) and "IDLE" not in member.read("/admin/")
    IdleConnection.objects.update(state="failed", error="It said <i>no</i>.")
    for url in ("/admin/", page_of(inbox)):
        assert "Not connected. It said <i>no</i>." in member.read(url)
    assert "IDLE" not in new_member("otto").read("/admin/")
    member.save(inbox, idle=False)
    assert "Not connected" not in member.read(page_of(inbox)) + member.read("/admin/")


def test_an_import_shows_its_progress_and_needs_a_person_once_it_keeps_failing(
    member, new_member, new_shared
):
    inbox = new_shared().inbox
    assert b"<dt>History</dt>" not in member.get(page_of(inbox)).content
    HistoryImport.objects.create(inbox=inbox, due_at=timezone.now(), imported=200, remaining=1000)
    assert "Importing older mail: 200 of at most 1,200." in member.read(page_of(inbox))
    [bar] = document(member.get(page_of(inbox))).iter("progress")
    assert (bar.get("value"), bar.get("max")) == ("200", "1200")
    HistoryImport.objects.update(failures=1, error="It said <i>no</i>.")
    assert "It said <i>no</i>." in member.read(page_of(inbox)) and "older mail" not in member.read("/admin/")
    HistoryImport.objects.update(failures=3)
    assert "older mail keeps failing. It said <i>no</i>." in member.read("/admin/")
    assert "older mail" not in new_member("otto").read("/admin/")
    HistoryImport.objects.update(due_at=None, remaining=0, failures=0, error="")
    response = member.get(page_of(inbox))
    assert b"Imported 200 older mails." in response.content and b"<progress" not in response.content


def test_an_integration_that_has_lost_its_smtp_host_needs_an_admin(admin, member, new_shared):
    desk = new_shared()
    assert "cannot send" not in admin.read("/admin/")
    member.save(desk.inbox, smtp_host="")
    assert f"{desk.name} cannot send. The inbox {desk.name} has no SMTP host" in admin.read("/admin/")
    assert "cannot send" not in member.read("/admin/")
