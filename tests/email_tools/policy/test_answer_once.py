"""A mail is answered once, and a reply that newer mail has overtaken does not leave."""

from datetime import timedelta
from functools import partial

import pytest

from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from email_tools.policy import answer_once, approvals
from inboxes.models import Message
from integrations.lib.errors import Refusal
from tests.support.calls import ADA, mail
from tests.support.http import Reply
from tests.support.inprocess import at_once, pass_time, work
from tests.support.threads import AUTOMATED, KNOWN, receive, reply, send, status

pytestmark = pytest.mark.every_database


LATER = {"send_in": timedelta(hours=1)}


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True}, hourly_limit=1000)


def newer_in_refusal(agent, target):
    with pytest.raises(Refusal) as refusal:
        reply(agent, target)
    assert (refusal.value.status, refusal.value.code) == (409, "thread_changed")
    return refusal.value.details["newer"]


def try_reply(agent, target, **arguments):
    try:
        return reply(agent, target, **arguments)
    except Refusal as refusal:
        assert refusal.code == "thread_changed"
        return None


def test_a_refusal_names_only_the_mail_that_the_caller_may_read(agent, new_agent):
    asked = receive(agent, "Help")
    answer = reply(agent, asked)
    assert newer_in_refusal(agent, asked) == [str(answer.uid)]
    assert newer_in_refusal(new_agent(inboxes=[agent.name], allowlist=["*"]), asked) == []
    again, latest = receive(agent, "Again"), receive(agent, "And again")
    receive(agent, "Away", **AUTOMATED)
    assert newer_in_refusal(agent, again) == [str(latest.uid)]


def test_of_parallel_replies_one_is_accepted_and_its_repeat_is_a_duplicate(agent, new_agent):
    workers = [agent, new_agent(inboxes=[agent.name], allowlist=["*"])] * 2
    asked = receive(agent, "Help")
    calls = [partial(try_reply, worker, asked, subject=f"Re {n}") for n, worker in enumerate(workers)]
    results = at_once(calls)
    [winner] = [number for number, result in enumerate(results) if result]
    assert calls[winner]() == results[winner] == OutboundMessage.objects.get()


def test_a_reply_racing_with_new_mail_and_a_cancel_never_stays_scheduled(agent):
    for number in range(5):
        thread = {"In_Reply_To": f"<{number}@example.org>"}
        earlier = reply(agent, receive(agent, "First", **thread), **LATER)
        asked = receive(agent, "Second", **thread)
        at_once(
            [
                partial(try_reply, agent, asked, **LATER),
                partial(receive, agent, "Third", **thread),
                partial(changes.cancel, earlier),
            ]
        )
        assert status(agent, asked) == "open"
    assert set(OutboundMessage.objects.values_list("status", flat=True)) == {"cancelled"}


def test_a_follow_up_is_dropped_when_they_answer(agent):
    offer = send(agent)
    work()
    nudge = reply(agent, offer, **LATER)
    assert newer_in_refusal(agent, offer) == [str(nudge.uid)]
    second_nudge = reply(agent, nudge, **LATER)
    receive(agent, "Away", In_Reply_To=offer.internet_message_id, **AUTOMATED)
    assert {agent.status(str(one.uid)) for one in (nudge, second_nudge)} == {"scheduled"}
    answer = receive(agent, "Yes", In_Reply_To=offer.internet_message_id)
    for one in (nudge, second_nudge):
        last = agent.call("check_email_status", message_id=str(one.uid))["events"][-1]
        assert (last["type"], last["detail"]) == ("cancelled", "Newer mail has arrived in this thread.")
    assert newer_in_refusal(agent, offer) == [str(answer.uid)]


def test_a_follow_up_leaves_if_nobody_answers(agent, provider):
    reply(agent, reply(agent, receive(agent, "Help")), **LATER)
    pass_time(hours=2)
    work()
    assert len(provider.sent) == 2


@pytest.mark.parametrize(("options", "expected"), [({}, 0), ({"draft": True}, 1), ({"once": False}, 1)])
def test_a_reply_is_tested_again_when_it_is_about_to_leave(agent, provider, monkeypatch, options, expected):
    reply(agent, receive(agent, "Help"), **options)
    # As when another transaction has the reply locked at the moment when the mail is stored.
    monkeypatch.setattr(answer_once, "cancel_outdated", lambda uids: None)
    receive(agent, "Never mind")
    work()
    assert len(provider.sent) == expected


def test_mail_that_a_token_could_not_see_is_still_to_be_answered(agent, listen, run_for):
    listen(agent)
    token = run_for(agent, mail("Help", Message_ID=KNOWN))
    asked = Message.objects.get()
    more = receive(agent, "One more thing")
    answer = reply(token, asked)
    work()
    assert (agent.status(str(answer.uid)), status(agent, more)) == ("sent", "open")


@pytest.mark.parametrize("held", [{"draft": True}, {"send_in": "1d"}])
def test_a_follow_up_does_not_overtake_the_mail_that_it_follows(agent, provider, held):
    offer = send(agent, subject="Offer", **held)
    nudge = reply(agent, offer, subject="Nudge")
    reply(agent, nudge, subject="Last call")
    work()
    assert [sent for sent in provider.sent if sent.recipients == [ADA]] == []
    if offer.draft:
        approvals.approve(offer, actor="admin")
    for _ in range(4):
        pass_time(hours=13)
        work()
    subjects = [sent.subject for sent in provider.sent if sent.recipients == [ADA]]
    assert sorted(subjects) == ["Last call", "Nudge", "Offer"]


def test_whoever_could_send_a_failed_reply_again_is_told_of_a_later_answer(agent, provider, admin):
    asked = receive(agent, "Help")
    provider.script = [Reply(422, {"ErrorCode": 300})]
    page = f"/admin/email_tools/outboundmessage/{reply(agent, asked).pk}/change/"
    work()
    assert "Another answer" not in admin.get(page).text
    reply(agent, asked)
    assert "Another answer" in admin.get(page).text


def test_an_answer_by_a_token_that_never_saw_a_mail_leaves_its_waiting_reply_alone(agent, listen, run_for):
    listen(agent)
    answers = []
    for subject in ("Help", "One more thing"):
        token = run_for(agent, mail(subject, In_Reply_To=KNOWN))
        answers.append(reply(token, Message.objects.get(subject=subject), **LATER))
    pass_time(hours=2)
    work()
    assert [agent.status(str(answer.uid)) for answer in answers] == ["sent", "sent"]


def test_a_follow_up_is_dropped_when_they_answer_into_another_inbox(agent, new_agent):
    other = new_agent()
    agent.row.inboxes.add(other.inbox)
    answer = reply(agent, receive(agent, "Help"))
    work()
    nudge = reply(agent, answer, **LATER)
    receive(other, "The same thread id, but no answer to us")
    assert agent.status(str(nudge.uid)) == "scheduled"
    thanks = receive(other, "Thanks", In_Reply_To=answer.internet_message_id)
    assert agent.status(str(nudge.uid)) == "cancelled"
    assert newer_in_refusal(agent, answer) == [str(thanks.uid)]
