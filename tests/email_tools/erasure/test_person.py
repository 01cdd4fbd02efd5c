"""Erasing a person removes all their mail and their address, and nobody else's."""

import pytest

from email_tools.erasure import erase_address, worker
from email_tools.erasure.mentions import Mentions
from email_tools.models import Action, Audience, OutboundMessage, Suppression
from email_tools.outbox.worker import SendDispatcher
from inboxes.ingest import Incoming, ingest
from inboxes.models import Message
from integrations.lib.errors import Refusal
from tests.support.calls import ADA, BO, OWNER, mail, refused, send_arguments
from tests.support.erasure import columns_with, files_with
from tests.support.inprocess import work

pytestmark = pytest.mark.every_database


def erase(address):
    erase_address(address, "admin")
    worker.run_due()


def test_a_person_leaves_no_trace(new_agent, converse, marker):
    person = f"{marker}@example.org"
    agent = new_agent(allowlist=["*"], key={"issues_tokens": True})
    careful = new_agent(allowlist=[person], approval="human")
    theirs = converse(agent, person, marker)
    agent.receive(mail("Joins", References=theirs.internet_message_id))
    agent.call("forward_email", id=str(theirs.uid), to=OWNER)
    token = agent.token(subscriber=person)
    token.send(to=OWNER, subject="For the owner")
    careful.send(to=person, subject=marker)
    new_agent().try_send(to=person)
    work()

    erase(f"  Some One <{person.upper()}> ")
    # Only the setting that an admin typed is left.
    assert columns_with(marker) == {"integrations.Agent.allowlist"}
    assert agent.subjects(unread_only=False) == ["Joins"]
    assert [one.subject for one in OutboundMessage.objects.all()] == ["For the owner"]
    refused(token.post("check_email"), 401, "unauthenticated")


def test_every_header_counts_and_similar_addresses_do_not(new_agent, marker):
    agent, person = new_agent(allowlist=["*"]), "bo@example.org"
    named = f"Someone <cy@example.org>, Bo <{person.upper()}>"
    agent.receive(mail(marker, marker, sender=person))
    for header in ("Reply_To", "To", "Cc", "Bcc"):
        agent.receive(mail(marker, marker, **{header: named}))
    for argument in ("to", "cc", "bcc"):
        agent.send(subject=marker, **{argument: [ADA, person]})
    agent.send(subject=marker, reply_to=person)
    similar = ["jimbo@example.org", "o'bo@example.org", "bo@example.org.uk", "bo+tag@example.org"]
    similar += ["al&bo@example.org", "list=bo@example.org"]
    for address in similar:
        agent.receive(mail(address, f"Ask {person}", sender=address))
        agent.send(to=address, subject=address, body_text=f"Ask {person}")
    work()

    erase(person)
    assert (columns_with(marker), files_with(marker)) == (set(), set())
    for model in (Message, OutboundMessage):
        assert sorted(model.objects.values_list("subject", flat=True)) == sorted(similar)


@pytest.mark.parametrize(
    ("written", "typed"),
    [("bo@bücher.example", "bo@xn--bcher-kva.example"), ("jörg@example.org", "JÖRG@example.org")],
)
def test_addresses_that_are_not_ascii(new_agent, listen_to_all, marker, written, typed):
    agent = new_agent()
    agent.receive(f"From: {written}\r\nSubject: {marker}\r\n\r\nHello".encode())
    erase(typed)
    assert columns_with(marker) | columns_with(written) == set()


def test_a_bounce_goes_too_and_the_suppression_stays(new_agent, marker):
    agent = new_agent()
    Suppression.objects.create(address=ADA, reason="Hard bounce")
    agent.receive(
        "From: mailer-daemon@example.org\r\nSubject: Undelivered\r\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\r\n\r\n"
        "--b\r\nContent-Type: message/delivery-status\r\n\r\nReporting-MTA: dns; example.org\r\n\r\n"
        f"Final-Recipient: rfc822; {ADA}\r\nAction: failed\r\nStatus: 5.1.1\r\n\r\n"
        f"--b\r\nContent-Type: message/rfc822\r\n\r\nSubject: {marker}\r\n\r\nHello\r\n--b--\r\n".encode()
    )
    erase(ADA)
    assert (columns_with(marker), columns_with(ADA)) == (set(), {"email_tools.Suppression.address"})


def test_erased_mail_is_not_stored_again_and_new_mail_is(new_agent):
    agent, old = new_agent(allowlist=["*"]), mail("Old")
    agent.receive(old)
    announced_at = Message.objects.get().received_at
    erase_address(ADA, "admin")
    agent.receive(mail("Meanwhile"))
    written = agent.send(to=ADA)["message_id"]
    quoting = agent.call("reply_email", id=str(Message.objects.get(subject="Old").uid), body_text="Hello")
    work()
    agent.receive(old)
    ingest(agent.inbox, [Incoming(mail("Fetched late"), announced_at=announced_at)])
    agent.receive(mail("New"))
    assert agent.subjects() == ["New", "Meanwhile"]
    assert agent.status(written) == "sent"
    refused(agent.post("check_email_status", message_id=quoting["message_id"]), 404, "not_found")


def test_an_audience_is_narrowed_and_never_reset(new_agent):
    agent = new_agent().row
    for caller, addresses in (("both", [ADA, OWNER]), ("only", [ADA]), ("everyone", None)):
        Audience.objects.create(agent=agent, caller=caller, addresses=addresses)
    resets = list(Audience.objects.order_by("pk").values_list("reset_id", flat=True))
    erase(ADA)
    rows = Audience.objects.order_by("pk")
    assert list(rows.values_list("addresses", "version")) == [([OWNER], 1), ([], 1), (None, 0)]
    assert list(rows.values_list("reset_id", flat=True)) == resets


def test_a_mail_that_stays_loses_the_address_from_its_verdict(new_agent):
    new_agent().send()
    OutboundMessage.objects.update(guard={"outside": [ADA, OWNER]}, reason=f"{ADA} was removed.")
    erase(ADA)
    message = OutboundMessage.objects.get()
    assert (message.guard, message.reason) == ({"outside": ["(erased)", OWNER]}, "(erased) was removed.")


@pytest.mark.parametrize("text", ["", "ada", "@example.org", "*", f"{ADA}, {OWNER}", "a\0@example.org", "ö@"])
def test_what_is_not_one_address_is_refused(database, text):
    with pytest.raises(Refusal) as raised:
        erase_address(text, "admin")
    assert list(raised.value.details["fields"]) == ["address"]


@pytest.mark.parametrize("text", ["{}.", "'{}'", "<{}>", "to:{},x", "mailto:{}?x", "?to={}", "({})"])
def test_an_address_is_found_in_running_text(text):
    assert Mentions(ADA).removed_from(text.format(ADA.title())) == text.format("(erased)")


def test_waiting_mail_does_not_leave_before_a_worker_has_erased_it(new_agent, provider):
    agent = new_agent(allowlist=["*"])
    agent.send(cc=[ADA], subject="Theirs")
    agent.send(to=f"r&{ADA}", subject="Another's")
    erase_address(ADA, "admin")
    SendDispatcher(agent.row.integration_id).run()
    assert [one.subject for one in provider.sent] == ["Another's"]


def test_a_frozen_call_goes_only_if_its_attached_file_does(new_agent):
    agent, actions = new_agent(), {}
    for sender in (ADA, BO):
        agent.receive(mail(sender=sender, files={"a.txt": "a"}))
        attachments = [{"id": f"{Message.objects.get(sender=sender).uid}-1"}]
        arguments = send_arguments(attachments=attachments)
        actions[sender] = agent.call("confirm_action", tool="send_email", arguments=arguments)["action_id"]

    erase(ADA)

    refused(agent.post("commit_action", action_id=actions[ADA]), 404, "not_found")
    assert Action.objects.count() == 1
    assert agent.call("commit_action", action_id=actions[BO])["status"] == "queued"
