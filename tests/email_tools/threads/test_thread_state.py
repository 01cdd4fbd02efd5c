"""A thread's status follows its mail, on every path by which a reply can stop counting."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from config.ops import retention
from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from email_tools.policy import approvals
from inboxes.ingest import Incoming, ingest
from inboxes.models import Message, Thread, ThreadLabel
from integrations.lib.bulk_insert import MIN_ROWS_FOR_COPY
from tests.support.calls import ADA, BO, FROM, mail
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, pass_time, work
from tests.support.providers import event_for
from tests.support.threads import AUTOMATED, KNOWN, receive, reply, send, status, summary

pytestmark = pytest.mark.every_database


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True}, inbox={"labels": ["Billing"]})


def bounce(agent, provider, address):
    agent.hook("events", *event_for(provider.sent[-1], "hard", address, SIGNING_SECRET))


@pytest.mark.parametrize("path", ["failed", "bounced", "cancelled", "rejected", "expired", "switched off"])
def test_a_reply_that_does_not_arrive_opens_the_thread_and_makes_the_mail_unread(agent, provider, path):
    if path in ("rejected", "expired"):
        type(agent.row).objects.update(approval="human")
    asked = receive(agent, "Help")
    answer = reply(agent, asked)
    assert (status(agent, asked), agent.subjects()) == ("waiting", [])

    if path == "failed":
        provider.script = [Reply(422, {"ErrorCode": 300})]
    elif path == "cancelled":
        changes.cancel(answer)
    elif path == "rejected":
        approvals.reject(answer, actor="admin")
    elif path == "expired":
        pass_time(days=8)
    elif path == "switched off":
        type(agent.row.integration).objects.update(active=False)
    work()
    if path == "bounced":
        bounce(agent, provider, ADA)
    assert (status(agent, asked), agent.subjects()) == ("open", ["Help"])


def test_a_bounce_for_a_copy_changes_nothing(agent, provider):
    asked = receive(agent, "Help")
    reply(agent, asked, cc=[BO])
    work()
    bounce(agent, provider, BO)
    assert status(agent, asked) == "waiting"


def test_send_email_covers_a_mail_and_so_does_its_copy_that_is_sent_again(agent, provider):
    asked = receive(agent, "Help")
    provider.script = [Reply(422, {"ErrorCode": 300})]
    answer = send(agent, in_reply_to_inbound_id=str(asked.uid))
    assert status(agent, asked) == "waiting"
    work()
    assert (status(agent, asked), agent.subjects()) == ("open", [])
    changes.send_again(answer, actor="admin")
    assert status(agent, asked) == "waiting"


def test_a_reply_by_header_covers_the_mail_that_it_names(agent):
    asked = receive(agent, "Help")
    send(agent, headers={"In-Reply-To": asked.internet_message_id})
    assert status(agent, asked) == "waiting"


def test_a_started_thread_keeps_its_state_when_it_moves_into_an_inbox(agent):
    offer = send(agent, subject="Offer")
    work()
    started = agent.call("update_thread", id=str(offer.uid), status="done", add_labels=["billing"])["thread"]
    assert (started["inbox"], started["people"], started["last"]["direction"]) == (None, [ADA], "outbound")
    receive(agent, "Away", In_Reply_To=offer.internet_message_id, **AUTOMATED)
    moved = summary(agent, offer.thread_id)
    assert (moved["inbox"], moved["status"], moved["automated"]) == (agent.name, "done", False)
    answer = receive(agent, "Yes", In_Reply_To=offer.internet_message_id)
    moved = summary(agent, offer)
    assert (moved["subject"], moved["status"], moved["labels"]) == ("Offer", "open", ["Billing"])
    label = ThreadLabel.objects.get()
    assert (label.inbox_id, label.last_activity_at) == (answer.inbox_id, answer.received_at)


def test_a_thread_whose_only_mail_was_cancelled_has_no_activity(agent):
    changes.cancel(send(agent))
    assert Thread.objects.get().last_activity_at is None


def test_our_own_mail_that_comes_back_appears_once_and_reopens_nothing(agent, new_agent):
    colleague = new_agent(inboxes=[agent.name])
    asked = receive(agent, "Help")
    answer = reply(agent, asked)
    work()
    receive(agent, "Copy", FROM, Message_ID=answer.internet_message_id)
    for caller, direction in ((agent, "outbound"), (colleague, "inbound")):
        seen = summary(caller, asked)
        assert (seen["status"], seen["count"], seen["last"]["direction"]) == ("waiting", 2, direction)
    assert agent.subjects() == ["Copy"]
    receive(agent, "Not ours", BO, Message_ID=answer.internet_message_id)
    assert status(agent, asked) == "open"


def test_backfilled_mail_opens_a_thread_but_is_not_offered_as_work(agent):
    [old] = ingest(agent.inbox, [Incoming(mail(Message_ID=KNOWN), backfill=True)])
    assert (old.backfilled, status(agent, old), Thread.objects.get().open_since) == (True, "open", None)
    first, second = receive(agent, "First"), receive(agent, "Second")
    thread = Thread.objects.get()
    assert (thread.open_since, thread.unanswered_at) == (first.received_at, second.received_at)


def test_retention_works_out_the_rest_of_a_thread_again(agent):
    receive(agent, "Old", BO)
    asked = receive(agent, "New")
    reply(agent.token(subscriber=ADA), asked)
    send(agent, subject="Started")
    work()
    assert status(agent, asked) == "open"
    long_ago = timezone.now() - timedelta(days=40)
    Message.objects.filter(subject="Old").update(received_at=long_ago)
    started = OutboundMessage.objects.filter(subject="Started")
    started.update(created_at=long_ago)
    started.get().events.update(at=long_ago)
    retention.prune(30)
    assert [thread.status for thread in Thread.objects.all()] == ["waiting"]


def test_a_larger_batch_of_mail_takes_no_more_queries(agent):
    inbox = agent.inbox

    def queries(count):
        roots = [f"<{count}-{number}@example.org>" for number in range(count)]
        ingest(inbox, [Incoming(mail(Message_ID=root)) for root in roots])
        with CaptureQueriesContext(connection) as captured:
            ingest(inbox, [Incoming(mail(In_Reply_To=root)) for root in [*roots, None]])
        return len(captured)

    assert queries(MIN_ROWS_FOR_COPY + 5) == queries(MIN_ROWS_FOR_COPY)


def test_read_email_shows_a_thread_as_read_thread_does(agent):
    asked = receive(agent, "Help", Date="1 Mar 2099 09:00 +0000")
    answer = reply(agent, asked, subject="Answer")
    work()
    receive(agent, "Copy", FROM, Message_ID=answer.internet_message_id)
    receive(agent, "Backdated", Date="1 Mar 2001 09:00 +0000")
    for tool, field in (("read_email", "thread"), ("read_thread", "messages")):
        shown = agent.call(tool, id=str(asked.uid))[field]
        assert [one["subject"] for one in shown] == ["Help", "Answer", "Backdated"]
