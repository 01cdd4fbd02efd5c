"""Raising `backfill` imports older mail from a real Dovecot."""

import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest
from django.utils import timezone

from activity.models import Activity
from config.ops import retention
from inboxes.imap import Folder
from inboxes.models import Cursor, HistoryImport, Inbox, Location, Message, Thread
from inboxes.sync import batches, history, history_folder, history_import, poll_lease, polls
from inboxes.sync.source import Source
from tests.support.calls import mail
from tests.support.person import INBOX, SENT

DAY = 86400


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(history_folder, "BATCH_MAILS", 3)
    monkeypatch.setattr(history_folder, "GIVE_WAY_SECONDS", 0)


def fill(person, subjects, folder=INBOX, *, step=DAY, end=None, flags=(), **headers):
    """Save mails that arrived `step` seconds apart, the last of them one step before `end`."""
    end = end or int(time.time())
    for number, subject in enumerate(subjects):
        arrived = end - (len(subjects) - number) * step
        person.save(folder, mail(subject, Date=formatdate(arrived), **headers), flags, arrived)


def poll(agent):
    result = polls.poll(polls.mailboxes(), agent.inbox.pk)
    assert not result.failed, result.error
    return result


def polled(new_agent, person, **settings):
    agent = new_agent(inbox=person.mailbox | {"backfill": 2} | settings)
    poll(agent)
    return agent


def set_backfill(agent, backfill):
    Inbox.objects.filter(pk=agent.inbox.pk).update(backfill=backfill)
    poll(agent)


def attempt(agent):
    """Run the import once, without waiting until it is due."""
    history.unfinished().update(due_at=timezone.now())
    history_import.run(agent.inbox.pk)
    return history.progress(agent.inbox)


def listed(agent, unread_only=False):
    messages = agent.call("check_email", unread_only=unread_only, limit=50)["messages"]
    return "".join(message["subject"] for message in reversed(messages))


def before_fetching(monkeypatch, action):
    bodies = Folder.bodies

    def fetch(folder, uids, max_bytes):
        action(list(uids))
        return bodies(folder, uids, max_bytes)

    monkeypatch.setattr(Folder, "bodies", fetch)


def test_it_imports_as_much_as_was_added_newest_first(new_agent, person):
    fill(person, "abcdefghijkl")
    agent = polled(new_agent, person)
    person.deliver(mail("m"))
    set_backfill(agent, 2)
    assert history.progress(agent.inbox) is None
    set_backfill(agent, 9)
    assert str(history.progress(agent.inbox)) == "The import of older mail has not begun yet."
    assert str(attempt(agent)) == "Imported 7 older mails."
    assert (listed(agent), listed(agent, unread_only=True)) == ("defghijklm", "klm")
    assert "".join(Message.objects.order_by("pk").values_list("subject", flat=True)) == "klmjihgfed"
    assert Activity.objects.get(type="inbox.history_imported").data["count"] == 7
    assert all(not stored.flags for stored in person.list())

    for backfill in (1, 9):
        set_backfill(agent, backfill)
        assert not history.unfinished().exists()
    set_backfill(agent, 500)
    assert (attempt(agent).done, listed(agent)) == (3, "abcdefghijklm")
    set_backfill(agent, 900)
    assert not history.unfinished().exists()


def test_mail_of_one_second_is_in_the_order_of_its_uids(new_agent, person):
    arrived = int(time.time()) - DAY
    fill(person, "abcdefgh", step=0, end=arrived)
    agent = polled(new_agent, person)
    set_backfill(agent, 50)
    attempt(agent)
    assert listed(agent) == "abcdefgh"
    times = {message["received_at"] for message in agent.call("check_email", unread_only=False)["messages"]}
    assert times == {f"{datetime.fromtimestamp(arrived, UTC):%Y-%m-%dT%H:%M:%S}Z"}


def test_history_with_a_time_in_the_future_is_listed_below_new_mail(new_agent, person):
    fill(person, "a", end=int(time.time()) + 9 * DAY)
    agent = polled(new_agent, person, backfill=0)
    person.deliver(mail("b"))
    set_backfill(agent, 5)
    attempt(agent)
    assert listed(agent) == "ab"


@pytest.mark.parametrize("sync", ["off", "read"])
def test_a_cursor_of_an_earlier_release_goes_on_below_its_first_poll(new_agent, person, monkeypatch, sync):
    fill(person, "abcdefgh")
    agent = polled(new_agent, person, backfill=4)
    Cursor.objects.update(backfill_taken=None, history_uid=None)
    Inbox.objects.update(sync=sync)
    poll(agent)
    assert history.progress(agent.inbox) is None
    set_backfill(agent, 6)
    fetched = []
    before_fetching(monkeypatch, fetched.extend)
    assert (attempt(agent).done, listed(agent), sorted(fetched)) == (2, "cdefgh", [3, 4])


def test_every_folder_that_is_read_is_imported_and_located(new_agent, person):
    now = int(time.time())
    fill(person, "acegi", step=2 * DAY, end=now, flags=["\\Flagged"])
    fill(person, "bdfhj", "Invoices", step=2 * DAY, end=now + DAY)
    fill(person, "wxyz", SENT, sender=person.user)
    agent = polled(new_agent, person, sync="read", extra_folders=["Invoices"])
    assert listed(agent) == "ghij"
    set_backfill(agent, 50)
    assert (attempt(agent).done, listed(agent)) == (8, "abcdefghij")
    located = Location.objects.filter(message__history=True).order_by("message__subject")
    assert list(located.values_list("message__subject", "folder__name", "uid", "flags")) == [
        ("a", INBOX, 1, ["\\Flagged"]), ("b", "Invoices", 1, []), ("c", INBOX, 2, ["\\Flagged"]),
        ("d", "Invoices", 2, []), ("e", INBOX, 3, ["\\Flagged"]), ("f", "Invoices", 3, []),
        ("w", SENT, 1, []), ("x", SENT, 2, []),
    ]  # fmt: skip
    assert poll(agent).stored == 0
    old_threads = Thread.objects.filter(uid__in=located.values("message__thread_id"))
    assert [thread.status for thread in old_threads] == ["done"] * 8


def test_what_a_person_does_while_a_batch_is_fetched_is_not_missed(new_agent, person, monkeypatch):
    fill(person, "abcde")
    agent = polled(new_agent, person, sync="read")
    set_backfill(agent, 50)
    fetch = batches.fetch_and_parse

    def fetch_and_change(source, batch, **options):
        fetched = fetch(source, batch, **options)
        if options.get("history") and batch:
            person.delete(INBOX, "a")
            person.flag(INBOX, "b", "\\Flagged")
            person.deliver(mail("f"))
            assert poll(agent).stored == 1
        return fetched

    monkeypatch.setattr(batches, "fetch_and_parse", fetch_and_change)
    assert attempt(agent).finished and listed(agent) == "bcdef"
    assert Location.objects.get(message__subject="b").flags == ["\\Flagged"]


def test_it_resumes_after_a_crash_and_after_a_renumbering(new_agent, person, monkeypatch, client, settings):
    fill(person, "abcdefghijkl")
    agent = polled(new_agent, person)
    set_backfill(agent, 11)
    save = Source.save

    def die_in_the_second_batch(source, **changes):
        if changes.get("backfill_taken") == 8:
            raise SystemExit
        save(source, **changes)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Source, "save", die_in_the_second_batch)
        attempt(agent)
    assert str(history.progress(agent.inbox)) == "Importing older mail: 3 of at most 9."
    settings.MAILWARD_METRICS_TOKEN = "token"
    metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert f'mailward_history_remaining{{inbox="{agent.name}"}} 6.0' in metrics
    history_import.run(agent.inbox.pk)  # The dead worker still has the lease.
    assert listed(agent) == "hijkl"

    person.deliver(mail("m"))
    person.renumber(first_uid=5000)
    assert not attempt(agent).finished and listed(agent) == "hijkl"
    poll(agent)
    assert (attempt(agent).done, listed(agent), listed(agent, True)) == (9, "bcdefghijklm", "klm")


def test_lowering_backfill_stops_an_import(new_agent, person, monkeypatch):
    fill(person, "abcdefghij")
    agent = polled(new_agent, person)
    set_backfill(agent, 50)
    before_fetching(monkeypatch, lambda uids: 5 in uids and Inbox.objects.update(backfill=1))
    attempt(agent)
    assert attempt(agent).finished and listed(agent) == "fghij"


def test_nothing_is_stored_while_another_worker_has_the_mailbox(new_agent, person, monkeypatch):
    monkeypatch.setattr(history_folder, "LEASE_WAIT_SECONDS", 0)
    fill(person, "abc")
    agent = polled(new_agent, person)
    set_backfill(agent, 50)
    with poll_lease.acquire(agent.inbox.pk):
        assert attempt(agent) == history.Progress(0, None, finished=False, error="")
    assert attempt(agent).finished and listed(agent) == "abc"


def test_the_position_of_another_folder_is_not_used(new_agent, person):
    fill(person, "abcd")
    fill(person, "wxyz", "Other")
    agent = polled(new_agent, person)
    set_backfill(agent, 50)
    with person.open("Other") as client:
        Cursor.objects.update(validity=client.folder_status("Other")[b"UIDVALIDITY"])
    Inbox.objects.update(folder="Other")
    assert not attempt(agent).finished and listed(agent) == "cd"


@pytest.mark.every_database
def test_a_folder_that_cannot_be_opened_holds_up_no_other(new_agent, new_person):
    person = new_person(proxy=True)
    fill(person, "abc", "Invoices", end=int(time.time()) - 9 * DAY)
    fill(person, "def")
    agent = polled(new_agent, person, extra_folders=["Invoices"])
    set_backfill(agent, 50)
    person.proxy.refuse("EXAMINE .*Invoices", "NO Not now")
    assert "'Invoices' could not be opened" in attempt(agent).error and listed(agent) == "bcdef"
    person.proxy.behave()
    assert attempt(agent).finished and listed(agent) == "abcdef"


@pytest.mark.every_database
def test_throttling_pauses_the_import_but_no_poll(new_agent, new_person):
    person = new_person(proxy=True)
    fill(person, "abcde")
    agent = polled(new_agent, person)
    set_backfill(agent, 50)
    person.proxy.refuse(r"FETCH [1-3].*BODY.PEEK\[\]", "NO [THROTTLED] Slow down")
    for _ in range(5):
        assert "throttl" in attempt(agent).error
    assert HistoryImport.objects.get().due_at > timezone.now() + timedelta(minutes=30)
    assert Activity.objects.filter(type="inbox.history_failed").count() == 1
    person.deliver(mail("f"))
    assert poll(agent) == polls.Result(stored=1)
    person.proxy.behave()
    assert attempt(agent) == history.Progress(3, 3, finished=True, error="")
    assert not Message.objects.exclude(problem="").exists()


@pytest.mark.parametrize("answer", ["BYE Internal error", "NO Cannot read it"])
@pytest.mark.parametrize("part", [r"\[\]", r"\["])
def test_a_broken_mail_is_flagged_and_blocks_nothing(new_agent, new_person, answer, part):
    person = new_person(proxy=True)
    fill(person, "abcdefg")
    agent = polled(new_agent, person)
    set_backfill(agent, 50)
    person.proxy.refuse(rf"FETCH \S*(4|3:5)\S* .*BODY.PEEK{part}", answer)
    assert any(attempt(agent).finished for _ in range(8))
    whole = Message.objects.filter(problem="").order_by("received_at").values_list("subject", flat=True)
    assert ("".join(whole), Message.objects.exclude(problem="").count()) == ("abcefg", 1)


def test_no_mail_is_given_up_in_an_outage(new_agent, new_person):
    person = new_person(proxy=True)
    fill(person, "abcd")
    agent = polled(new_agent, person)
    set_backfill(agent, 50)
    person.proxy.refuse(r"FETCH .*BODY.PEEK\[\]", "NO Try again")
    for _ in range(7):
        assert attempt(agent).error
    person.proxy.behave()
    assert attempt(agent).finished and listed(agent) == "abcd"
    assert not Message.objects.exclude(problem="").exists()


def test_mail_that_retention_would_delete_is_not_imported(new_agent, person, settings):
    fill(person, "abcdefgh", end=int(time.time()) + 3600)
    agent = polled(new_agent, person)
    settings.MAILWARD_RETENTION_DAYS = 4
    set_backfill(agent, 50)
    assert (attempt(agent).done, listed(agent), retention.prune(4)) == (2, "efgh", 0)
    assert retention.prune(3) == 1
    person.renumber(first_uid=100)
    poll(agent)
    assert attempt(agent).finished and listed(agent) == "fgh"


@pytest.mark.parametrize(("sync", "unread"), [("off", "ab"), ("read", "b")])
def test_seen_backfill_starts_as_read_only_with_sync(new_agent, person, sync, unread):
    fill(person, "ab")
    person.flag(INBOX, "a", "\\Seen")
    assert listed(polled(new_agent, person, sync=sync), unread_only=True) == unread


def test_a_folder_that_is_added_later_is_sorted_in(new_agent, person):
    now = int(time.time())
    fill(person, "ac", step=2 * DAY, end=now)
    fill(person, "bd", "Invoices", step=2 * DAY, end=now + DAY)
    agent = polled(new_agent, person)
    person.deliver(mail("e"))
    poll(agent)
    Inbox.objects.update(extra_folders=["Invoices"])
    poll(agent)
    assert listed(agent) == listed(agent, unread_only=True) == "abcde"
