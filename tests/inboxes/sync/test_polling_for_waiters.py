"""While a call waits for mail, a mailbox is polled every 10 seconds."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from inboxes.models import IdleConnection, Inbox
from inboxes.sync import polls
from tests.inboxes.sync.test_polling import poll
from tests.support.calls import mail
from tests.support.claims import claim


@pytest.fixture
def queued(monkeypatch):
    ids = []
    monkeypatch.setattr(polls, "wake", lambda task, inbox_id, **options: ids.append(inbox_id))
    return ids


def pass_seconds(seconds):
    passed = timedelta(seconds=seconds)
    Inbox.objects.update(
        last_checked_at=F("last_checked_at") - passed, next_poll_at=F("next_poll_at") - passed
    )


def test_a_waiting_call_queues_one_poll_when_the_last_is_old_enough(new_agent, dovecot, mailbox, queued):
    agent = new_agent(inbox=mailbox)
    inbox_id = agent.inbox.pk
    poll(agent)
    dovecot.deliver(mailbox["username"], mail("Code"))
    polls.poll_for_waiters([inbox_id])
    assert queued == []

    pass_seconds(10)
    assert agent.call("wait_for_email", timeout_seconds=1)["timed_out"]
    assert queued == [inbox_id]
    assert polls.poll(polls.due(), inbox_id).stored == 1
    assert not polls.due().exists()


def test_a_new_mailbox_is_polled_and_a_lost_wake_up_is_repeated(new_agent, mailbox, queued):
    inbox_id = new_agent(inbox=mailbox).inbox.pk
    for _ in range(2):
        polls.poll_for_waiters([inbox_id])
        polls.poll_for_waiters([inbox_id])
        pass_seconds(10)
    assert queued == [inbox_id] * 2


def test_waiting_does_not_shorten_the_pause_after_a_refused_login(new_agent, mailbox, queued):
    agent = new_agent(inbox=mailbox | {"password_env": "wrong"})
    assert poll(agent).login_refused
    pass_seconds(60)
    polls.poll_for_waiters([agent.inbox.pk])
    assert queued == [] and not polls.due().exists()


@pytest.mark.parametrize(
    ("state", "lease_seconds", "extra_folders", "polled"),
    [
        ("connected", 600, [], False),
        ("connected", 600, ["Invoices"], True),
        ("connected", -1, [], True),
        ("failed", 600, [], True),
    ],
)
def test_a_waiting_claim_polls_only_where_idle_would_not_report_the_mail(
    new_agent, mailbox, queued, state, lease_seconds, extra_folders, polled
):
    agent = new_agent(
        inbox=mailbox | {"idle": True, "extra_folders": extra_folders}, key={"issues_tokens": True}
    )
    lease_end = timezone.now() + timedelta(seconds=lease_seconds)
    IdleConnection.objects.create(inbox=agent.inbox, state=state, due_at=lease_end)
    assert claim(agent, wait_seconds=1)["claim"] is None
    assert bool(queued) == polled
    polls.poll_for_waiters([agent.inbox.pk])  # As wait_for_email does.
    assert set(queued) == {agent.inbox.pk}
