"""A Message-ID links only the mail of one inbox, and mail sent by the agents that may read it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from config.ops import retention
from email_tools.models import DeliveryEvent, OutboundMessage, Status
from inboxes.models import InboxThreadKey, Message, SentThreadKey, Thread
from integrations.admin.markup import page_of
from tests.inboxes.test_threads import thread
from tests.support.calls import ADA, OWNER, mail, refused
from tests.support.erasure import erase_inbox
from tests.support.inprocess import pass_time, work

KNOWN = "<known@example.org>"
PASS = b"Authentication-Results: mx.example.com; dmarc=pass header.from=example.org\r\n"


@pytest.fixture
def main(new_agent):
    """An agent whose inbox holds a mail from Ada."""
    agent = new_agent(allowlist=[ADA])
    agent.receive(mail("Private", Message_ID=KNOWN))
    return agent


@pytest.fixture
def side(new_agent):
    return new_agent(inbox={"trusted_authserv_id": "mx.example.com"})


@pytest.fixture
def both(new_agent, main, side):
    return new_agent(inboxes=[main.name, side.name], allowlist=[ADA])


def stored(subject):
    return Message.objects.get(subject=subject)


def answering(subject):
    return {"to": ADA, "in_reply_to_inbound_id": str(stored(subject).uid)}


def message_id_of(subject):
    return OutboundMessage.objects.get(subject=subject).internet_message_id


@pytest.mark.parametrize("first_inbox", ["kept", "deleted"])
def test_a_token_reads_nothing_of_another_inbox(main, side, both, listen, endpoint, first_inbox):
    both.send(subject="Private reply", **answering("Private"))
    both.send(subject="Reply by header", to=ADA, headers={"In-Reply-To": KNOWN})
    work()
    private = stored("Private")
    if first_inbox == "deleted":
        erase_inbox(main.inbox)
    listen(both, inbox=side.name)
    side.receive(PASS + mail("Earlier", In_Reply_To=KNOWN))
    side.receive(PASS + mail("Forged", In_Reply_To=KNOWN))
    work()
    token = both.using(endpoint.requests[-1].json["run_token"])
    assert token.subjects(unread_only=False) == ["Forged", "Earlier"]
    assert thread(token, "Forged") == ["Earlier", "Forged"]
    refused(token.post("read_email", id=str(private.uid)), 404, "not_found")


def test_a_listeners_token_reads_no_reply_that_was_written_in_another_inbox(
    main, side, both, listen, run_for
):
    both.send(subject="Private reply", **answering("Private"))
    work()
    listen(both, inbox=side.name)
    token = run_for(side, PASS + mail("Naming it", References=f"{KNOWN} {message_id_of('Private reply')}"))
    assert thread(token, "Naming it") == ["Naming it"]


def test_references_join_no_thread_of_another_inbox(main, side, both):
    both.send(subject="Reply", **answering("Private"))
    side.receive(mail("Joining", References=KNOWN))
    assert thread(both, "Private") == ["Private", "Reply"]
    assert thread(both, "Joining") == ["Joining"]


def test_mail_in_another_inbox_cannot_tie_two_threads_together(main, side):
    side.receive(mail("Trap", References=f"<later@example.org> {KNOWN}"))
    main.receive(mail("Unrelated", Message_ID="<later@example.org>"))
    assert thread(main, "Private") == ["Private"]


def test_our_message_id_counts_only_in_the_inboxes_of_its_agent(main, side):
    main.send(subject="Question")
    work()
    for agent, subject in ((side, "Stranger"), (main, "Answer")):
        agent.receive(mail(subject, sender=OWNER, In_Reply_To=message_id_of("Question")))
    assert thread(main, "Answer") == ["Question", "Answer"]
    assert stored("Stranger").thread_id != stored("Answer").thread_id


def test_an_answer_in_the_agents_other_inbox_shows_only_the_reply_that_it_answers(main, side, both):
    for subject in ("Reply", "Other reply"):
        both.send(subject=subject, **answering("Private"))
    work()
    side.receive(mail("Thanks", References=f"{KNOWN} {message_id_of('Reply')}"))
    assert thread(both, "Thanks") == ["Reply", "Thanks"]
    assert thread(both, "Private") == ["Private", "Reply", "Other reply"]


def test_a_reply_by_header_goes_to_the_inbox_that_holds_the_mail(main, side, both):
    side.receive(mail("Early", In_Reply_To="<late@example.org>"))
    main.receive(mail("Late", Message_ID="<late@example.org>"))
    both.send(subject="Reply", headers={"In-Reply-To": "<late@example.org>"})
    assert (thread(both, "Late"), thread(both, "Early")) == (["Late", "Reply"], ["Early"])


def test_the_admin_panel_keeps_to_one_inbox(main, side, both, admin):
    both.send(subject="Reply", **answering("Private"))
    both.send(subject="Question")
    work()
    side.receive(mail("Joining", References=KNOWN))
    side.receive(mail("Answer", In_Reply_To=message_id_of("Question")))
    rows = [*Message.objects.all(), *OutboundMessage.objects.all()]
    threads = [{"Private", "Reply"}, {"Joining"}, {"Question", "Answer"}]
    for row in rows:
        page = admin.get(page_of(row)).text
        panel = page.partition('id="thread"')[2].partition("</section>")[0]
        shown = {other.subject for other in rows if other.subject in panel}
        assert shown | {row.subject} == next(subjects for subjects in threads if row.subject in subjects)


@pytest.mark.parametrize("has_a_copy", [False, True])
def test_an_agent_of_another_inbox_cannot_trip_the_loop_breaker(main, side, has_a_copy):
    if has_a_copy:
        side.receive(mail("Copy", Message_ID=KNOWN))
    for _ in range(5):
        side.send(headers={"In-Reply-To": KNOWN})
    main.send(**answering("Private"))


def test_the_agents_of_one_inbox_share_a_threads_replies(main, both):
    both.send(subject="First", **answering("Private"))
    work()
    for _ in range(4):
        main.send(headers={"In-Reply-To": message_id_of("First")})
    refused(both.try_send(**answering("Private")), 403, "loop_suspected")


@pytest.mark.parametrize("status", [Status.CANCELLED, Status.FAILED])
def test_a_cancelled_or_failed_reply_does_not_count(main, status):
    ids = [main.send(**answering("Private"))["message_id"] for _ in range(5)]
    OutboundMessage.objects.filter(uid=ids[0]).update(status=status)
    main.send(**answering("Private"))
    refused(main.try_send(**answering("Private")), 403, "loop_suspected")


def test_follow_ups_count_before_and_after_the_first_answer(main):
    main.send(subject="Question")
    work()
    follow_up = {"headers": {"In-Reply-To": message_id_of("Question")}}
    for _ in range(5):
        main.send(**follow_up)
    refused(main.try_send(**follow_up), 403, "loop_suspected")
    main.receive(mail("Answer", In_Reply_To=message_id_of("Question")))
    refused(main.try_send(**answering("Answer")), 403, "loop_suspected")


def test_a_thread_and_its_keys_go_with_its_last_mail(main, side):
    main.send(subject="Reply", **answering("Private"))
    side.receive(mail("Joining", References=KNOWN))
    work()
    long_ago = timezone.now() - timedelta(days=40)
    Message.objects.update(received_at=long_ago)
    retention.prune(30)
    assert [row.inbox for row in Thread.objects.all()] == [main.inbox]
    assert [key.inbox for key in InboxThreadKey.objects.all()] == [main.inbox]
    assert SentThreadKey.objects.count() == 1

    pass_time(days=40)
    DeliveryEvent.objects.update(at=long_ago)
    retention.prune(30)
    assert [model.objects.count() for model in (Thread, InboxThreadKey, SentThreadKey)] == [0, 0, 0]


def test_deleting_an_inbox_takes_its_replies_and_leaves_other_threads_alone(main, side, both):
    reply = both.send(subject="Reply", **answering("Private"))["message_id"]
    side.receive(mail("Joining", Message_ID="<joining@example.org>", References=KNOWN))
    erase_inbox(main.inbox)
    work()
    refused(both.post("check_email_status", message_id=reply), 404, "not_found")
    assert [row.inbox for row in Thread.objects.all()] == [side.inbox]
    side.receive(mail("Next", In_Reply_To="<joining@example.org>"))
    assert thread(both, "Next") == ["Joining", "Next"]
