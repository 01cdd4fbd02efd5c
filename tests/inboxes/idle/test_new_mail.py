"""Which of a server's reports lead to a poll, and when."""

from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from inboxes import imap
from inboxes.idle import poll_requests
from inboxes.idle.poll_requests import PollRequests
from inboxes.imap.idle import RENEW_SECONDS, Change
from inboxes.sync import poll_lease, polls


def record_wakeups(monkeypatch, module):
    ids = []
    monkeypatch.setattr(module, "wake", lambda task, inbox_id, **options: ids.append(inbox_id))
    return ids


def renew(worker, proxy):
    """Renew IDLE. The worker has then read everything that the server sent before the old one ended."""
    sent = proxy.count(" IDLE")
    worker.step(RENEW_SECONDS + 2)
    worker.until(lambda: proxy.count(" IDLE") > sent, "the next IDLE")


def test_new_mail_is_polled_without_another_idle_connection(desk, worker, proxy, monkeypatch):
    desk.deliver("a")
    desk.connect(worker)
    woken = record_wakeups(monkeypatch, polls)
    desk.deliver("b")
    worker.until(desk.is_due, "a poll")
    assert woken == [desk.pk] and desk.poll().stored == 1
    assert desk.agent.subjects() == ["b", "a"] and proxy.count(" IDLE") == 1
    assert proxy.count("SELECT") == 0


def test_the_poll_after_connecting_waits_until_the_server_has_confirmed_idle(desk, worker, proxy):
    desk.poll()
    proxy.from_client = lambda line: b"" if line.endswith(b" IDLE\r\n") else line
    worker.until(lambda: proxy.count(" IDLE"), "IDLE")
    worker.reload()
    assert not desk.is_due() and desk.status.state == "connecting"


@pytest.mark.parametrize("line_start", [b"+ idling", b"idle1 OK"])
@pytest.mark.parametrize("before", [True, False])
def test_mail_that_is_reported_together_with_a_renewal_is_polled(desk, worker, proxy, line_start, before):
    desk.connect(worker)
    report = b"* 1 exists\r\n"

    def add_report(line):
        return (report + line if before else line + report) if line.startswith(line_start) else line

    proxy.from_server = add_report
    renew(worker, proxy)
    worker.until(desk.is_due, "a poll")


def test_a_renewal_keeps_the_connection_and_causes_no_poll(desk, worker, proxy):
    desk.connect(worker)
    logins = proxy.count("LOGIN")
    renew(worker, proxy)
    assert RENEW_SECONDS < 8 * 60 and not desk.is_due()
    desk.deliver("a")
    worker.until(desk.is_due, "a poll")
    assert proxy.count("LOGIN") == logins and desk.is_connected()


@pytest.mark.parametrize(
    ("sync", "report"),
    [("off", b"* 1 EXPUNGE"), ("read", b"* 1 EXPUNGE"), ("read", b"* 1 FETCH (FLAGS (\\Answered))")],
)
def test_other_changes_are_polled_only_where_people_are_followed(new_desk, worker, proxy, sync, report):
    desk = new_desk(sync=sync)
    desk.connect(worker)
    proxy.from_server = lambda line: report + b"\r\n" + line if line.startswith(b"idle1 OK") else line
    renew(worker, proxy)
    worker.step(4)
    assert desk.is_due() == (sync == "read")


def test_mail_that_comes_during_a_poll_gets_another_at_once(desk, worker, monkeypatch):
    desk.connect(worker)
    desk.deliver("a")
    worker.until(desk.is_due, "a poll")
    requested, woken = record_wakeups(monkeypatch, polls), record_wakeups(monkeypatch, poll_lease)

    def deliver_once(_stored):
        if not requested:
            desk.deliver("b")
            worker.reload()
            worker.until(lambda: requested, "a request")

    polls.poll(polls.due(), desk.pk, deliver_once)
    assert woken == [desk.pk] and desk.poll()
    assert desk.agent.subjects() == ["b", "a"]


def test_a_flood_of_changes_shares_few_polls_and_the_last_is_not_lost(desk, monkeypatch):
    woken = record_wakeups(monkeypatch, polls)
    for change, expected in ((Change.NEW_MAIL, 7), (Change.FLAGS_OR_REMOVAL, 3)):
        requests = PollRequests()
        woken.clear()
        for tick in range(48):
            requests.add(desk.pk, change, tick / 8)
            requests.send_due(tick / 8)
        assert len(woken) == expected - 1
        requests.send_due(6)
        requests.send_due(60)
        assert len(woken) == expected


def test_a_request_outlasts_a_database_failure(desk, monkeypatch):
    desk.poll()
    requests = PollRequests()
    requests.add(desk.pk, Change.NEW_MAIL, 0)

    def fail(_ids):
        raise OperationalError

    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(polls, "request_polls", fail)
        requests.send_due(0)
    requests.send_due(1)
    assert desk.is_due()


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (imap.MailboxError("Cut off."), 5),
        (imap.Throttled("Slow down.", retry_after=900), 900),
        (imap.MailboxError("Wrong password.", refused=True), 600),
    ],
)
def test_new_mail_waits_for_a_failed_polls_backoff_but_not_for_its_interval(
    desk, monkeypatch, error, seconds
):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(polls.logins, "login_for", fail)
        assert desk.poll().failed
    requests = PollRequests()
    requests.add(desk.pk, Change.NEW_MAIL, 0)
    requests.send_due(0)
    retry_at = desk.agent.inbox.next_poll_at
    assert retry_at and seconds - 70 < (retry_at - timezone.now()).total_seconds() <= seconds

    woken = record_wakeups(monkeypatch, poll_requests)
    desk.change(next_poll_at=timezone.now() - timedelta(seconds=1))
    poll_requests.wake_overdue([desk.pk])
    assert woken == [desk.pk] and not desk.poll().failed
    requests.send_due(2)
    assert desk.is_due()
