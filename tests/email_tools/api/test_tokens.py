import pytest

from activity.models import Listener
from email_tools.models import OutboundMessage, Status
from integrations.models import ApiKey
from tests.support.calls import ADA, BO, OWNER, mail, refused, send_arguments
from tests.support.inprocess import logged, pass_time, work

VERIFIED = b"Authentication-Results: mx.example.com; dmarc=pass header.from=example.org\r\n"


@pytest.fixture
def agent(new_agent):
    return new_agent(
        inbox={"trusted_authserv_id": "mx.example.com"},
        key={"issues_tokens": True},
        allowlist=["@example.net"],
    )


def thread(caller, message_id):
    return [entry["subject"] for entry in caller.call("read_email", id=message_id)["thread"]]


def test_a_subscriber_adds_a_recipient_and_narrows_reading(agent):
    agent.receive(mail("From Ada"))
    agent.receive(mail("From Bo", sender=BO))
    ada = agent.token(subscriber=" Ada <ADA@example.org>")
    [asked] = ada.messages()
    assert ada.send(to="subscriber", subject="To Ada", in_reply_to_inbound_id=asked["id"])["to"] == ADA
    ada.send(to="x@example.net", bcc=[ADA], subject="Blind", in_reply_to_inbound_id=asked["id"])
    about = agent.send(subject="About Ada", in_reply_to_inbound_id=asked["id"])
    assert refused(ada.try_send(to=BO), 403, "recipient_not_allowed")["power_user_email_allowed"] is True
    refused(ada.post("cancel_email", message_id=about["message_id"]), 404, "not_found")
    work()
    assert thread(agent.token(subscriber=ADA), asked["id"]) == ["From Ada", "To Ada"]
    assert [entry.subscriber for entry in logged("email.queued")] == [ADA, ADA, ""]


def test_a_subscribers_token_reads_mail_that_has_not_left_only_if_its_run_wrote_it(agent):
    agent.receive(mail("Question"))
    question = agent.messages()[0]["id"]
    writer = agent.token(subscriber=ADA)
    answer = writer.send(to=ADA, subject="Answer", in_reply_to_inbound_id=question)["message_id"]
    readers = [agent.token(subscriber=ADA), agent.token(subscriber=ADA, confined=True)]
    for status in (Status.QUEUED, Status.PENDING_APPROVAL, Status.SCHEDULED):
        OutboundMessage.objects.update(status=status)
        assert [thread(reader, question) for reader in readers] == [["Question"]] * 2, status
        assert thread(writer, question) == thread(agent, question) == ["Question", "Answer"]
    # Mail that was sent for the subscriber can still be checked and cancelled.
    assert readers[0].status(answer) == "scheduled"
    readers[0].call("cancel_email", message_id=answer)
    assert [thread(reader, question) for reader in readers] == [["Question"]] * 2

    OutboundMessage.objects.update(status=Status.SENT)
    assert [thread(reader, question) for reader in readers] == [["Question", "Answer"]] * 2


@pytest.mark.every_database
def test_a_token_without_a_subscriber_is_always_confined(agent):
    agent.receive(mail())
    agent.send(idempotency_key="daily report")
    form = agent.token(confined=False)
    assert form.messages(unread_only=False) == []
    assert (
        refused(form.try_send(to="x@example.net"), 403, "recipient_not_allowed")["extra_allowlist_entries"]
        == []
    )
    for name, value in (
        ("headers", {"X-A": "1"}),
        ("reply_to", BO),
        ("attachments", [{"filename": "a", "path": "https://127.0.0.1/"}]),
    ):
        assert name in refused(form.try_send(**{name: value}), 400, "invalid_arguments")["fields"]
    first = form.send(idempotency_key="daily report", subject="Form")
    form.send(), form.send(reply_to="owner")
    refused(form.try_send(), 403, "token_exhausted")
    assert form.send(idempotency_key="daily report", subject="Form")["duplicate"]
    refused(agent.token().post("check_email_status", message_id=first["message_id"]), 404, "not_found")


def test_a_token_expires_issues_nothing_and_dies_with_its_key(agent, provider):
    brief, lasting = agent.token(subscriber=ADA, expires_in=60), agent.token(subscriber=ADA, max_sends=0)
    refused(lasting.api("POST", "/api/v1/tokens", {}), 403, "tool_not_allowed")
    refused(lasting.try_send(), 403, "token_exhausted")
    brief.send(to=ADA, send_in="2m")
    pass_time(minutes=2)
    refused(brief.post("check_email"), 401, "unauthenticated")
    work()
    assert [sent.recipients for sent in provider.sent] == [[ADA]]
    ApiKey.objects.update(active=False)
    refused(lasting.post("check_email"), 401, "unauthenticated")


@pytest.mark.parametrize("change", [{"active": False}, {"allow_tools": False}, None])
def test_a_token_dies_with_its_listener(agent, listen, run_for, change):
    listen(agent)
    run = run_for(agent, mail())
    assert len(run.messages()) == 1
    Listener.objects.update(**change) if change else Listener.objects.all().delete()
    refused(run.post("check_email"), 401, "unauthenticated")


@pytest.mark.parametrize("verified", [True, False])
def test_only_a_verified_sender_gets_their_history(agent, listen, run_for, verified):
    agent.receive(mail("Earlier", Message_ID="<one@example.org>"))
    agent.token(subscriber=ADA).send(
        to=ADA, subject="Our answer", in_reply_to_inbound_id=agent.messages()[0]["id"]
    )
    agent.receive(mail("Bo joins", sender=BO, In_Reply_To="<one@example.org>"))
    agent.receive(mail("Another matter"))
    listen(agent)
    run = run_for(agent, (VERIFIED if verified else b"") + mail("Now", In_Reply_To="<one@example.org>"))
    assert thread(run, run.messages()[0]["id"]) == (["Earlier", "Our answer", "Now"] if verified else ["Now"])
    assert run.subjects(unread_only=False) == (["Now", "Earlier"] if verified else ["Now"])


def test_reply_to_counts_only_from_a_trusted_form(agent, listen, run_for):
    agent.receive(mail("Bo's own", sender=BO, Message_ID="<bo@example.org>"))
    listen(agent, trust_reply_to=["form@example.org"])
    stranger = run_for(agent, mail(Reply_To=BO))
    refused(stranger.try_send(to=BO), 403, "recipient_not_allowed")
    form = run_for(
        agent,
        VERIFIED + mail("Typed", sender="form@example.org", Reply_To=BO, In_Reply_To="<bo@example.org>"),
    )
    assert form.send(to="subscriber")["to"] == BO
    assert form.subjects(unread_only=False) == ["Typed"]


def test_one_idempotency_key_is_each_subscribers_own(agent):
    arguments = send_arguments(to=OWNER, idempotency_key="k")
    callers = [agent, agent.token(subscriber=ADA), agent.token(subscriber=BO), agent.token(subscriber=ADA)]
    ids = [caller.call("send_email", **arguments)["message_id"] for caller in callers]
    assert len(set(ids)) == 3 and ids[1] == ids[3]


@pytest.mark.every_database
def test_only_the_token_that_sent_a_mail_sees_its_bcc(new_agent):
    agent = new_agent(key={"issues_tokens": True})
    sender, later = agent.token(subscriber=ADA), agent.token(subscriber=ADA)
    message_id = sender.send(to=ADA, bcc=[OWNER])["message_id"]
    for caller, seen in ((sender, [ADA, OWNER]), (later, [ADA])):
        recipients = caller.call("check_email_status", message_id=message_id)["recipients"]
        assert [one["address"] for one in recipients] == seen
