"""What a person's mail covers, and where it stands in its thread, in whichever order a poll stores it."""

from itertools import permutations

import pytest

from inboxes.models import Message, Thread
from tests.support.calls import ADA, BO, refused
from tests.support.people import FOLLOWED, ago, answer, change, poll, question, work_after_a_look
from tests.support.threads import AUTOMATED, status


@pytest.fixture
def agent(new_agent):
    return new_agent(inbox=FOLLOWED, allowlist=["*"])


def shown(agent, mail):
    return [one["subject"] for one in agent.call("read_thread", id=str(mail.uid))["messages"]]


def uncovered(mail):
    found = Message.objects.filter(thread_id=mail.thread_id, direction=None, covered_by=None)
    return [one.subject for one in found.order_by("pk")]


def test_the_times_in_the_mailbox_decide_and_not_the_order_of_storing(agent):
    for order in permutations(range(3)):
        if order.index(0) > order.index(2):
            continue  # One folder is read in order.
        first = poll(agent, question("First", at=ago(100)))
        new = [
            question("Older", first, at=ago(30), sender=BO),
            answer("Answer", first, at=ago(20)),
            question("Newer", first, at=ago(10)),
        ]
        poll(agent, *(new[index] for index in order))
        thread = agent.call("read_thread", id=str(first.uid))["thread"]
        assert shown(agent, first) == ["First", "Older", "Answer", "Newer"], order
        assert (uncovered(first), thread["status"], thread["last"]["direction"]) == (
            ["Newer"],
            "open",
            "inbound",
        )
        newer = Message.objects.get(thread_id=first.thread_id, subject="Newer")
        assert Thread.objects.get(uid=first.thread_id).open_since == newer.received_at
        agent.call("reply_email", id=str(newer.uid), body_text="Yes")
        assert status(agent, first) == "waiting"


@pytest.mark.parametrize("sent_first", [True, False])
@pytest.mark.parametrize("answered_at", [50, 500], ids=["same second", "slow clock"])
def test_an_answer_covers_and_follows_the_mail_that_it_names(agent, sent_first, answered_at):
    asked = question("Help", at=ago(50), Message_ID="<help@example.org>")
    answered = answer(
        "Answer", at=asked.arrived if answered_at == 50 else ago(500), In_Reply_To="<help@example.org>"
    )
    last = poll(agent, *([answered, asked] if sent_first else [asked, answered]))
    assert (shown(agent, last), status(agent, last)) == (["Help", "Answer"], "waiting")


def test_mail_of_the_same_second_is_covered_only_if_an_earlier_poll_had_it(agent):
    now = ago(5)
    first = poll(agent, question("First", at=now))
    poll(agent, question("Seen before", first, at=now))
    poll(agent, question("In doubt", first, at=now), answer("Answer", first, at=now))
    assert uncovered(first) == ["In doubt"]
    assert shown(agent, first) == ["First", "Seen before", "Answer", "In doubt"]


def test_a_fast_clock_covers_no_later_mail(agent):
    first = poll(agent, question("First", at=ago(50)))
    poll(agent, answer("Answer", first, at=ago(-3600)))
    poll(agent, question("Later", first, at=ago(-2)))
    assert uncovered(first) == ["Later"]


def test_a_copied_message_id_covers_nobodys_mail(agent):
    first = poll(agent, question("First", at=ago(50)))
    poll(agent, answer("Answer", first, at=ago(40)))
    poll(agent, question("Again", first, at=ago(30)))
    poll(agent, question("Copy", first, at=ago(20), sender=BO, Message_ID=first.internet_message_id))
    assert uncovered(first) == ["Again", "Copy"]


def test_a_vacation_reply_in_sent_answers_nothing(agent):
    first = poll(agent, question("Help", at=ago(50)))
    reply = agent.call("reply_email", id=str(first.uid), body_text="Yes", send_in="1h")["message_id"]
    poll(agent, answer("Away", first, at=ago(40), **AUTOMATED))
    assert agent.status(reply) == "scheduled"
    agent.call("cancel_email", message_id=reply)
    assert status(agent, first) == "open"


def test_it_cancels_a_waiting_reply_and_stays_covered_without_it(agent):
    first = poll(agent, question("Help", at=ago(50)))
    reply = agent.call("reply_email", id=str(first.uid), body_text="Yes", send_in="1h")["message_id"]
    theirs = poll(agent, answer("Answer", first, at=ago(40), To=ADA))
    last = agent.call("check_email_status", message_id=reply)["events"][-1]
    assert (last["type"], last["detail"]) == ("cancelled", "A person has already answered that mail.")
    assert (status(agent, first), agent.subjects()) == ("waiting", [])
    details = refused(agent.post("reply_email", id=str(first.uid), body_text="No"), 409, "thread_changed")
    assert details["newer"] == [str(theirs.uid)]


def test_older_mail_that_turns_up_late_blocks_no_reply(agent):
    first = poll(agent, question("First", at=ago(50)))
    poll(agent, answer("Answer", first, at=ago(30)))
    newer = poll(agent, question("Newer", first, at=ago(20)))
    poll(agent, question("Rescued from Junk", first, at=ago(40)))
    assert uncovered(first) == ["Newer"]
    agent.call("reply_email", id=str(newer.uid), body_text="Yes")
    assert status(agent, first) == "waiting"


def test_mail_that_was_elsewhere_at_a_full_poll_is_covered_only_if_the_answer_names_it(agent):
    first = poll(agent, question("First", at=ago(50)))
    names = f"{first.internet_message_id} <named@example.org>"
    poll(agent, answer("Answer", first, at=ago(30), References=names))
    work_after_a_look(agent)
    poll(agent, question("Rescued from Junk", first, at=ago(45)))
    poll(agent, question("Answered in Junk", first, at=ago(40), Message_ID="<named@example.org>"))
    assert (uncovered(first), status(agent, first)) == (["Rescued from Junk"], "open")


def test_the_flag_on_an_old_mail_covers_no_newer_mail_that_was_stored_before_it(agent):
    first = poll(agent, question("First", at=ago(50)))
    poll(agent, question("Newer", first, at=ago(20)))
    change(agent, answered=[poll(agent, question("Moved here", first, at=ago(40)))])
    assert (uncovered(first), status(agent, first)) == (["Newer"], "open")


def test_automated_mail_in_sent_opens_no_thread(agent):
    assert status(agent, poll(agent, answer("Invitation", **AUTOMATED))) == "waiting"
