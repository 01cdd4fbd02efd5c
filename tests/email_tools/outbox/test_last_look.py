"""A reply waits for one more poll of its mailbox. The tests run the send and the poll worker in turn."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from email_tools.models import MailboxLook
from email_tools.outbox import last_look
from email_tools.outbox.claim import claim_due_mail
from inboxes import tasks
from inboxes.models import Inbox
from inboxes.sync import polls
from tests.support.calls import ADA, FROM, mail
from tests.support.inprocess import apply, pass_time, work
from tests.support.person import SENT

pytestmark = pytest.mark.usefixtures("stopped_clock")

QUESTION = "<question@example.org>"


@pytest.fixture
def agent(new_agent, person):
    agent = new_agent(inbox=person.mailbox | {"sync": "read"}, allowlist=["*"])
    person.deliver(mail("Help", Message_ID=QUESTION))
    polls.poll(polls.mailboxes(), agent.inbox.pk)
    return agent


def wait(**duration):
    pass_time(**duration)
    times = ("started_at", "finished_at", "retry_at")
    MailboxLook.objects.update(**{name: F(name) - timedelta(**duration) for name in times})


def reply(agent, **arguments):
    [asked] = agent.messages(unread_only=False)
    return agent.call("reply_email", id=asked["id"], body_text="Yes", **arguments)["message_id"]


def poll_is_requested(agent):
    return agent.inbox.next_poll_at is None


def events(agent, message_id):
    return [event["type"] for event in agent.call("check_email_status", message_id=message_id)["events"]]


def test_a_reply_leaves_at_once_just_after_a_poll(agent):
    ours = reply(agent)
    MailboxLook.objects.update(started_at=timezone.now(), finished_at=timezone.now())
    work()
    assert (agent.status(ours), poll_is_requested(agent)) == ("sent", False)


def test_a_reply_waits_for_a_poll_and_holds_up_no_other_mail(agent):
    wait(seconds=6)
    ours, other = reply(agent), agent.send()["message_id"]
    work()
    assert (agent.status(ours), agent.status(other), poll_is_requested(agent)) == ("queued", "sent", True)
    tasks.poll.run(agent.inbox.pk)
    work()
    assert events(agent, ours) == ["queued", "sent"]


def test_a_person_who_answers_at_the_last_moment_wins(agent, person, provider):
    ours = reply(agent, send_in="10s")
    person.save(SENT, mail("Re: Help", sender=FROM, To=ADA, In_Reply_To=QUESTION))
    wait(seconds=10)
    work()
    tasks.poll.run(agent.inbox.pk)
    work()
    assert (agent.status(ours), provider.sent) == ("cancelled", [])


@pytest.mark.every_database
def test_a_slow_poll_counts_only_if_it_began_after_the_reply_was_due(agent):
    wait(seconds=6)
    ours = reply(agent)
    work()
    wait(seconds=20)
    last_look.record_look(agent.inbox, timezone.now() - timedelta(seconds=25))
    work()
    assert agent.status(ours) == "queued"
    last_look.record_look(agent.inbox, timezone.now() - timedelta(seconds=15))
    work()
    assert agent.status(ours) == "sent"


def test_a_reply_waits_ten_minutes_for_a_mailbox_that_refuses_the_login(agent, person):
    apply(inboxes=[{"name": agent.name, **person.mailbox, "sync": "read", "password_env": "wrong"}])
    wait(seconds=6)
    ours = reply(agent)
    work()
    tasks.poll.run(agent.inbox.pk)
    wait(seconds=3)
    work()
    assert (events(agent, ours), poll_is_requested(agent)) == (["queued", "deferred"], False)
    wait(seconds=570)
    work()
    assert (agent.status(ours), poll_is_requested(agent)) == ("queued", True)
    wait(seconds=30)
    work()
    assert events(agent, ours) == ["queued", "deferred", "sent"]


def test_the_pause_after_failed_polls_grows_and_obeys_the_host(agent):
    def pause(failures, **result):
        last_look.record_failure(agent.inbox, polls.Result(failed=True, **result), failures)
        return (MailboxLook.objects.get().retry_at - timezone.now()).total_seconds()

    assert 0 < pause(1) <= 5 < pause(99) <= 30
    assert pause(8, login_refused=True) > 600
    assert pause(1, throttled=True, retry_after=900) > 800


@pytest.mark.parametrize("setting", [{"sync": "off"}, {"active": False}])
def test_an_inbox_that_is_not_followed_holds_no_reply(agent, setting):
    ours = reply(agent)
    wait(seconds=6)
    Inbox.objects.update(**setting)
    work()
    assert agent.status(ours) == "sent"


def test_a_follow_up_in_a_thread_without_an_inbox_waits_too(agent):
    first = agent.send(to=ADA)["message_id"]
    work()
    wait(seconds=6)
    reminder = agent.call("reply_email", id=first, body_text="Any news?")["message_id"]
    work()
    assert (agent.status(reminder), poll_is_requested(agent)) == ("queued", True)


def test_a_reply_that_was_kept_by_something_else_gets_a_new_look(agent):
    wait(seconds=6)
    ours = reply(agent)
    work()
    tasks.poll.run(agent.inbox.pk)
    wait(hours=1)
    work()
    assert (events(agent, ours), poll_is_requested(agent)) == (["queued"], True)


@pytest.mark.every_database
def test_a_reply_keeps_its_place_ahead_of_a_backlog(agent):
    wait(seconds=6)
    ours, _ = reply(agent), agent.send()
    integration = agent.row.integration
    assert claim_due_mail(integration, 1, 1).messages == []
    tasks.poll.run(agent.inbox.pk)
    assert [str(one.uid) for one in claim_due_mail(integration, 1, 1).messages] == [ours]


def test_a_reply_that_missed_its_turn_does_not_blame_the_mailbox(agent):
    wait(seconds=6)
    ours = reply(agent)
    work()
    tasks.poll.run(agent.inbox.pk)
    wait(seconds=20)
    work()
    assert (events(agent, ours), poll_is_requested(agent)) == (["queued"], True)
