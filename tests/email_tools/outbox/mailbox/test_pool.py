"""Connections are reused, and an account has at most two."""

import threading

from django.utils import timezone

from email_tools.outbox import worker
from email_tools.outbox.mailbox import pool
from email_tools.outbox.worker import SendDispatcher
from inboxes.models import SmtpLease
from integrations import vault
from integrations.queue import wakeups
from tests.email_tools.outbox.mailbox.helpers import events, send
from tests.support.calls import ADA
from tests.support.inprocess import at_once
from tests.support.waiting import until


def test_one_connection_carries_several_mails_also_after_a_refusal(desk, submission, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 600)
    submission.fail("rcpt", None, "550 5.7.1 No")
    assert [desk.status(send(desk)) for _ in range(3)] == ["sent", "failed", "sent"]
    assert (submission.connections, len(submission.logins)) == (1, 1)


def test_a_connection_that_was_dropped_meanwhile_costs_no_attempt(desk, submission):
    send(desk)
    submission.drop_connections()
    sent = send(desk)
    assert desk.status(sent) == "sent" and not events(desk, sent, "deferred")


def test_a_connection_is_not_reused_once_the_login_has_changed(desk, submission):
    send(desk)
    vault.write(inbox := desk.inbox, "password", "wrong")
    inbox.save()
    assert desk.status(send(desk)) == "queued" and len(submission.sent) == 1


def test_integrations_of_one_account_share_its_two_connections(new_desk, submission, settings):
    settings.MAILWARD_PROVIDER_TIMEOUT, settings.MAILWARD_LEASE_SECONDS = 60, 120
    desks, both_in_use = [new_desk() for _ in range(3)], threading.Barrier(2)
    submission.fail("dot", *[lambda: both_in_use.wait(30) and None] * 2)
    mails = [(desk, desk.send(to=ADA)["message_id"]) for desk in desks * 2]
    at_once([SendDispatcher(desk.row.integration_id).run for desk in desks])
    assert {desk.status(sent) for desk, sent in mails} == {"sent"}
    assert (len(submission.sent), submission.most_open) == (6, 2)


def test_mail_waits_while_another_worker_has_the_account_and_not_after_it_has_died(desk, submission):
    account = pool.acquire(desk.inbox).account
    pool.close_all()
    assert pool.Pool(account).take_lease()  # As another process would.
    sent, dispatcher = desk.send(to=ADA)["message_id"], SendDispatcher(desk.row.integration_id)
    claim = dispatcher.claim([])
    assert (claim.jobs, desk.status(sent), submission.connections) == ((), "queued", 0) and claim.retry_in
    SmtpLease.objects.update(expires_at=timezone.now())
    dispatcher.run()
    assert desk.status(sent) == "sent"


def test_a_worker_without_the_account_passes_its_wake_up_on_without_a_flood(desk, monkeypatch):
    desk.send(to=ADA)
    published, dispatcher = [], SendDispatcher(desk.row.integration_id)
    monkeypatch.setattr(wakeups.publisher, "add", published.append)
    monkeypatch.setattr(pool, "acquire", lambda inbox: None)
    monkeypatch.setattr(worker, "ACCOUNT_BUSY_SECONDS", 600)
    for _ in range(3):
        dispatcher.claim([])
    assert [(one.task_name, one.key) for one in published] == [("email_tools.send", dispatcher.key)]


def test_an_idle_connection_is_closed_and_the_account_given_up(desk, submission, monkeypatch):
    monkeypatch.setattr(pool, "RENEW_EVERY_SECONDS", 0.05)
    send(desk)
    assert submission.open and SmtpLease.objects.exists()
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    until(lambda: not submission.open and not SmtpLease.objects.exists(), "the pool to close")
