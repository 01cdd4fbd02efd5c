"""What the mail in an inbox says about mail that was sent as that inbox."""

from pathlib import Path

import pytest

from inboxes.ingest import Incoming, ingest
from inboxes.mime.delivery_reports import read_report
from inboxes.models import Message
from inboxes.signals import sent_copies_found
from tests.email_tools.outbox.mailbox.helpers import events, fates, row, send, suppressed
from tests.support.calls import ADA, BO, FROM, OWNER, mail, unique
from tests.support.inprocess import apply, logged
from tests.support.smtp import HANG_UP

CY = "cy@example.org"


def arrive(desk, raw, **options):
    return ingest(desk.inbox, [Incoming(raw, **options)])


def id_of(sent):
    return row(sent).internet_message_id


def report(message_id, *blocks, returned="text/rfc822-headers"):
    """A delivery report. Each block is (address, action, status), and maybe more fields."""
    fields = "".join(
        f"\nFinal-Recipient: rfc822; {address}\nAction: {action}\nStatus: {status}\n{''.join(more)}"
        for address, action, status, *more in blocks
    )
    named = f"--b\nContent-Type: {returned}\n\nMessage-ID: {message_id}\n\n" if returned else ""
    return (
        f"From: MAILER-DAEMON@example.com\nTo: {FROM}\nMessage-ID: <{unique()}@example.com>\n"
        + ("" if returned else f"In-Reply-To: {message_id}\n")
        + "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n--b\n\nSorry.\n"
        f"--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; mx\n{fields}\n{named}--b--\n"
    ).encode()


@pytest.fixture
def unknown(desk, submission):
    submission.fail("dot", HANG_UP)
    submission.refusals[BO] = ["550 5.7.1 No"]
    sent = send(desk, cc=[BO])
    assert desk.status(sent) == "unknown"
    return sent


@pytest.mark.parametrize("sign", ["copy in Sent", "copy in the inbox", "answer", "answer to a new id"])
def test_an_unknown_mail_becomes_sent(desk, submission, unknown, sign):
    if sign == "copy in Sent":
        for _ in range(2):
            sent_copies_found.send(Message, inbox=desk.inbox, mail_uids=[row(unknown).uid])
    elif sign == "copy in the inbox":
        arrive(desk, submission.sent[0].raw)
    elif sign == "answer":
        arrive(desk, mail(In_Reply_To=id_of(unknown)))
    else:
        arrive(desk, mail(References=f"{id_of(unknown)} <new@outlook.example>"))
    assert fates(desk, unknown) == {ADA: "sent", BO: "failed"} and len(logged("email.sent")) == 1


def test_a_follow_up_and_its_answer_prove_nothing_about_the_mail_before(desk, submission, unknown):
    follow_up = send(desk, headers={"References": id_of(unknown)})
    arrive(desk, submission.sent[1].raw)
    arrive(desk, mail(References=f"{id_of(unknown)} {id_of(follow_up)}"))
    arrive(desk, mail(sender=FROM, In_Reply_To=id_of(unknown)), outbound=True)
    assert desk.status(unknown) == "unknown"


@pytest.mark.every_database
def test_mail_in_another_inbox_changes_nothing(desk, new_desk, unknown):
    other = new_desk()
    arrive(other, report(id_of(unknown), (ADA, "failed", "5.1.1")))
    sent_copies_found.send(Message, inbox=other.inbox, mail_uids=[row(unknown).uid])
    assert (desk.status(unknown), suppressed()) == ("unknown", set())


@pytest.mark.parametrize(("fault", "status"), [("451 Later", "queued"), ("554 No", "failed")])
def test_mail_that_never_left_is_not_marked_as_sent(desk, submission, fault, status):
    submission.fail("dot", fault)
    sent = send(desk)
    arrive(desk, mail(In_Reply_To=id_of(sent)))
    arrive(desk, report(id_of(sent), (ADA, "failed", "5.1.1")))
    sent_copies_found.send(Message, inbox=desk.inbox, mail_uids=[row(sent).uid])
    assert (desk.status(sent), suppressed()) == (status, set())


@pytest.mark.parametrize("returned", ["text/rfc822-headers", "message/rfc822", None])
def test_a_report_affects_only_that_mails_recipients(desk, returned):
    sent, other = send(desk, cc=[OWNER, BO], bcc=[CY]), send(desk)
    blocks = [
        (
            "<ADA@example.org>",
            "Failed",
            "5.1.10 (no such user)",
            "Diagnostic-Code: smtp; 550 Who is\n that?\n",
        ),
        (OWNER, "failed", "5.1.1"),
        ("stranger@example.org", "failed", "5.1.1"),
        (BO, "failed", "5.2.2"),
        (CY, "delayed", "4.4.1"),
    ]
    arrive(desk, report(id_of(sent), *blocks, returned=returned))
    assert fates(desk, sent) == {ADA: "bounced", OWNER: "bounced", BO: "bounced", CY: "sent"}
    assert (suppressed(), desk.status(other)) == ({ADA}, "sent")
    assert [one["recipient"] for one in events(desk, sent, "deferred")] == [CY]
    assert events(desk, sent, "bounced")[0]["detail"] == "5.1.10 550 Who is that?"
    arrive(desk, report(id_of(sent), *blocks[:2]))
    assert len(logged("email.bounced")) == 3


def test_a_report_never_suppresses_another_agents_owner_or_an_address_that_forwards(desk, new_desk):
    new_desk(owner_email=BO)
    sent = send(desk, cc=[BO])
    forwarded = ("elsewhere@example.net", "failed", "5.1.1", f"Original-Recipient: rfc822;{ADA}\n")
    arrive(desk, report(id_of(sent), forwarded, (BO, "failed", "5.1.1")))
    assert fates(desk, sent) == {ADA: "bounced", BO: "bounced"} and suppressed() == set()


def test_a_report_settles_an_unknown_mail_and_may_name_the_hosts_id(desk, submission, unknown):
    submission.fail("dot", "250 2.0.0 OK <new@outlook.example>")
    renamed = send(desk, to=CY)
    raws = (
        report(id_of(unknown), (ADA, "failed", "5.4.7")),
        report("<new@outlook.example>", (CY, "failed", "")),
    )
    ingest(desk.inbox, [*map(Incoming, raws)])
    assert desk.status(unknown) == desk.status(renamed) == "bounced"


def test_a_forwarded_or_successful_or_broken_report_bounces_nobody(desk):
    sent = send(desk)
    bounce = report(id_of(sent), (ADA, "failed", "5.1.1"))
    forward = (
        f"From: {BO}\nAuto-Submitted: auto-generated\nContent-Type: multipart/mixed; boundary=f\n\n"
        "--f\nContent-Type: message/rfc822\n\n"
    )
    arrive(desk, forward.encode() + bounce + b"\n--f--\n")
    arrive(desk, report(id_of(sent), (ADA, "relayed", "2.0.0"), ("", "failed", "5.1.1"), ("\0", "", "")))
    arrive(desk, report("<other@example.com>", (ADA, "failed", "5.1.1")))
    assert (desk.status(sent), suppressed()) == ("sent", set())


def test_a_bounced_reply_opens_its_thread_again(desk):
    [asked] = arrive(desk, mail("Help"))
    reply = send(desk, in_reply_to_inbound_id=str(asked.uid))
    assert [one["status"] for one in desk.call("list_threads")["threads"]] == ["waiting"]
    arrive(desk, report(id_of(reply), (ADA, "failed", "5.2.2"), returned=None))
    assert [one["status"] for one in desk.call("list_threads")["threads"]] == ["open"]


@pytest.mark.every_database
def test_reports_count_for_an_http_provider_only_if_it_names_the_inbox(new_agent):
    agent = new_agent(allowlist=["*"])
    sent = send(agent)
    arrive(agent, report(id_of(sent), (ADA, "failed", "5.1.1")))
    assert agent.status(sent) == "sent"
    apply(integrations=[{"name": agent.name, "inbox": agent.name}])
    arrive(agent, report(id_of(sent), (ADA, "failed", "5.1.1")))
    assert agent.status(sent) == "bounced"


def test_the_sample_bounce_is_read():
    found = read_report((Path(__file__).parents[3] / "mail/30-bounce-report.eml").read_bytes())
    assert found.message_ids and [(one.action, one.status) for one in found.recipients] == [
        ("failed", "5.1.1")
    ]
