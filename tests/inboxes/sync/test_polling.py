"""What a poll takes from a real Dovecot, and when."""

import imaplib
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from inboxes.imap import Folder
from inboxes.models import Cursor, Inbox, Message
from inboxes.sync import batches, poll_lease, polls, uidvalidity
from tests.inboxes.inbound.test_push import RAW, as_read
from tests.support.calls import mail


@pytest.fixture
def agent(new_agent, mailbox):
    return new_agent(inbox=mailbox)


@pytest.fixture
def deliver(dovecot, mailbox):
    def deliver(*subjects, arrived=None, **more):
        for subject in subjects:
            dovecot.deliver(mailbox["username"], mail(subject, **more), arrived)

    return deliver


def poll(agent):
    return polls.poll(polls.mailboxes(), agent.inbox.pk)


def stored(agent):
    """The subjects, in the order of arrival."""
    return "".join(reversed(agent.subjects()))


def before_fetching(monkeypatch, action):
    """Have something happen whenever mails have been listed and are about to be fetched."""
    bodies = Folder.bodies

    def fetch(folder, uids, max_bytes):
        action(uids)
        return bodies(folder, uids, max_bytes)

    monkeypatch.setattr(Folder, "bodies", fetch)


def test_the_first_poll_takes_the_newest_and_later_ones_all_that_is_new(agent, deliver, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_MAILS", 4)
    fetched = []
    before_fetching(monkeypatch, lambda uids: fetched.append(len(uids)))
    deliver(*"abcdefghijklm")
    assert poll(agent).stored == 10 and stored(agent) == "defghijklm"
    assert poll(agent).stored == 0
    deliver(*"nopqrstuvwxy")
    assert poll(agent).stored == 12 and stored(agent) == "defghijklmnopqrstuvwxy"
    assert fetched == [4, 4, 2, 4, 4, 4]


@pytest.mark.parametrize(("backfill", "there"), [(0, "ab"), (10, "")])
def test_a_first_poll_may_import_no_old_mail(new_agent, mailbox, deliver, backfill, there):
    agent = new_agent(inbox=mailbox | {"backfill": backfill})
    deliver(*there)
    assert poll(agent) == polls.Result()
    deliver(*"cdefghijklmn")
    assert poll(agent).stored == 12


def test_a_polled_mail_gives_the_same_message_as_a_pushed_one(agent, new_agent, dovecot, mailbox):
    dovecot.deliver(mailbox["username"], RAW)
    poll(agent)
    (pushed := new_agent()).receive(RAW)
    assert as_read(agent) == as_read(pushed)


def test_a_mailbox_is_due_at_once_and_then_by_its_interval(new_agent, mailbox, monkeypatch):
    agent, now = new_agent(inbox=mailbox | {"poll_interval_minutes": 30}), timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)
    assert polls.poll(polls.due(), agent.inbox.pk) and agent.inbox.last_checked_at == now
    now += timedelta(minutes=29)
    assert polls.poll(polls.due(), agent.inbox.pk) is None
    now += timedelta(minutes=1)
    assert polls.due().exists()
    Inbox.objects.update(active=False)
    assert not polls.due().exists()


def test_a_long_poll_stops_and_queues_another(agent, deliver, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 1)
    monkeypatch.setattr(polls, "SOFT_DEADLINE_SECONDS", -1)
    deliver(*"ab")
    assert poll(agent).more and stored(agent) == "a" and polls.due().exists()
    assert poll(agent).stored == 1 and stored(agent) == "ab"


def test_a_mailbox_has_one_poll_at_a_time(agent, deliver):
    deliver("a")
    with poll_lease.acquire(agent.inbox.pk):
        assert poll(agent) is None and stored(agent) == ""
    assert poll(agent).stored == 1


def test_a_poll_that_has_lost_its_lease_stores_nothing(agent, deliver, monkeypatch):
    deliver("a")
    with monkeypatch.context() as patch:
        before_fetching(patch, lambda _: Cursor.objects.update(lease=None, leased_until=timezone.now()))
        assert poll(agent) is None and stored(agent) == ""
    assert poll(agent).stored == 1


@pytest.mark.parametrize("first_uid", [1, 3_000_000_000])
@pytest.mark.parametrize("remembered", [5000, 1], ids=["by fingerprint", "by arrival"])
@pytest.mark.parametrize("headers", [{}, {"Message_ID": None}], ids=["ids", "no ids"])
def test_a_new_uidvalidity_stores_only_the_new_mail(
    new_agent, dovecot, mailbox, deliver, monkeypatch, first_uid, remembered, headers
):
    monkeypatch.setattr(uidvalidity, "MAX_FINGERPRINTS", remembered)
    agent = new_agent(inbox=mailbox | {"backfill": 2})
    deliver(*"abcde", arrived=time.time() - 86400, **headers)
    poll(agent)
    deliver(*"fghi", arrived=time.time() + 60, **headers)
    validity = dovecot.reset_uidvalidity(mailbox["username"], first_uid)
    assert poll(agent).stored == 4 and Cursor.objects.get().validity == validity
    deliver("j", **headers)
    assert poll(agent).stored == 1 and stored(agent) == "defghij"


@pytest.mark.parametrize(("uid", "left"), [(2, "ac"), (3, "ab")])
def test_a_mail_expunged_during_the_poll_is_skipped(agent, dovecot, mailbox, deliver, monkeypatch, uid, left):
    def expunge(_):
        with dovecot.client(mailbox["username"]) as client:
            client.select_folder("INBOX")
            client.delete_messages([uid])
            client.expunge()

    deliver(*"abc")
    before_fetching(monkeypatch, expunge)
    assert poll(agent) == polls.Result(stored=2) and stored(agent) == left


def test_an_oversized_mail_is_listed_by_its_headers(agent, deliver, monkeypatch):
    monkeypatch.setattr(batches, "MAX_MAIL_BYTES", 2000)
    deliver("a")
    deliver("b", body="word\n" * 1000)
    deliver("c")
    assert not poll(agent).failed and stored(agent) == "abc"
    large = Message.objects.exclude(problem="").get()
    assert large.subject == "b" and large.size > 5000 and b"word" not in bytes(large.content.raw)
    assert "larger than" in agent.inbox.last_error
    assert poll(agent) == polls.Result() and agent.inbox.last_error == ""


def test_an_unparsable_mail_does_not_block_the_mailbox(agent, dovecot, mailbox, deliver):
    for raw in (b"", b"\xff\xfe no mail"):
        dovecot.deliver(mailbox["username"], raw)
    deliver("a")
    assert poll(agent).stored == 3 and Message.objects.get(problem="").subject == "a"


def hang_up_at(monkeypatch, *broken):
    def hang_up(uids):
        if set(uids) & set(broken):
            raise imaplib.IMAP4.abort("socket error: EOF")

    before_fetching(monkeypatch, hang_up)


@pytest.mark.parametrize("broken", [2, 3, 4])
def test_nothing_is_fetched_after_a_batch_that_fails(agent, deliver, monkeypatch, broken):
    monkeypatch.setattr(batches, "BATCH_MAILS", 1)
    deliver(*"abcdef")
    fetched = []
    with monkeypatch.context() as patch:
        hang_up_at(patch, broken)
        before_fetching(patch, fetched.extend)
        assert poll(agent).failed
    assert fetched == list(range(1, broken + 1)) and stored(agent) == "abcdef"[: broken - 1]
    assert not poll(agent).failed and stored(agent) == "abcdef"


def test_a_poll_can_stop_while_batches_are_read_ahead(agent, deliver, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_MAILS", 2)
    deliver(*"abcdefgh")
    with monkeypatch.context() as patch:
        patch.setattr(polls, "SOFT_DEADLINE_SECONDS", -1)
        assert poll(agent) == polls.Result(stored=2, more=True)
    assert poll(agent).stored == 6 and stored(agent) == "abcdefgh"


def test_a_mail_at_which_the_server_hangs_up_is_flagged_and_skipped(agent, deliver, monkeypatch):
    deliver(*"abc")
    hang_up_at(monkeypatch, 2)
    assert [poll(agent).failed for _ in range(batches.MAX_STUCK_TRIES + 3)] == [True] * 5 + [False]
    assert stored(agent) == "abc" and Message.objects.exclude(problem="").get().subject == "b"


@pytest.mark.parametrize(("before", "after"), [("abc", ""), ("a", "bc")])
def test_in_an_outage_no_mail_is_given_up(agent, deliver, monkeypatch, before, after):
    deliver(*before)
    with monkeypatch.context() as patch:
        hang_up_at(patch, 1, 2, 3)
        assert all(poll(agent).failed for _ in range(batches.MAX_STUCK_TRIES + 4))
    deliver(*after)
    assert poll(agent) == polls.Result(stored=3) and stored(agent) == "abc"


def test_a_poll_changes_nothing_on_the_server(agent, dovecot, mailbox, deliver):
    def flags(client):
        client.select_folder("INBOX", readonly=True)
        return client.get_flags(client.search("ALL")), client.list_folders()

    with dovecot.client(mailbox["username"]) as client:
        client.append("INBOX", mail("a"), flags=[b"\\Deleted"])
        deliver(*"bc")
        before = flags(client)
        assert poll(agent).stored == 3
        assert flags(client) == before and len(before[0]) == 3


def test_a_folder_may_have_any_name(new_agent, dovecot, mailbox):
    folder = 'Büro & "Käufe" 注文'
    with dovecot.client(mailbox["username"]) as client:
        client.create_folder(folder)
        client.append(folder, mail("a"))
    agent, lost = (new_agent(inbox=mailbox | {"folder": name}) for name in (folder, "Buero"))
    assert poll(agent).stored == 1
    assert poll(lost).failed and folder in lost.inbox.last_error
