import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from email_tools.models import OutboundMessage
from tests.support.calls import ADA, FROM, OWNER, mail, refused, send_arguments
from tests.support.inprocess import logged, pass_time, work

FILE = {"filename": "a.txt", "content": "aGk="}


def test_the_provider_gets_the_whole_mail(new_agent, provider):
    agent = new_agent(allowlist=["@example.org"])
    content = base64.b64encode(b"%PDF-1.4").decode()
    result = agent.send(
        subject="Grüße ☕",
        body_text=" Hi\n",
        body_html='<img src="cid:logo">',
        reply_to="Desk <desk@example.net>",
        cc=["cc@example.org"],
        bcc=["bcc@example.org"],
        headers={"X-Campaign": "spring"},
        attachments=[{"filename": "a/report.pdf", "content": content}, {**FILE, "content_id": "<logo>"}],
    )
    assert result == {
        "ok": True,
        "message_id": result["message_id"],
        "thread_id": str(OutboundMessage.objects.get().thread_id),
        "status": "queued",
        "to": OWNER,
        "cc": ["cc@example.org"],
        "bcc": ["bcc@example.org"],
        "from": FROM,
        "subject": "Grüße ☕",
    }
    assert provider.requests == []
    work()
    [sent] = provider.sent
    assert [sent.payload[name] for name in ("To", "Cc", "Bcc", "ReplyTo", "TextBody")] == [
        OWNER,
        "cc@example.org",
        "bcc@example.org",
        "desk@example.net",
        " Hi\n",
    ]
    assert sent.headers["x-campaign"] == "spring" and sent.headers["auto-submitted"] == "auto-generated"
    report, logo = sent.payload["Attachments"]
    assert (report["Name"], report["ContentType"], report["Content"]) == (
        "report.pdf",
        "application/pdf",
        content,
    )
    assert logo["ContentID"] == "cid:logo"
    assert agent.status(result["message_id"]) == "sent"
    [entry] = logged("email.sent")
    assert (entry.agent, entry.context, str(entry.mail_id)) == (agent.row, "chat", result["message_id"])


@pytest.mark.every_database
def test_the_sandbox_hands_mail_to_the_inbox_with_that_address(new_agent, provider):
    agent = new_agent({"provider": "sandbox"}, {"address": ADA}, allowlist=[ADA])
    sent = agent.send(
        bcc=[ADA], subject="Rückweg", attachments=[FILE], headers={"X-Odd": "=?utf-8?q?a=0Ab?="}
    )
    work()
    [message] = agent.messages()
    assert (message["subject"], message["to"], message["attachments"][0]["size"]) == ("Rückweg", [OWNER], 2)
    assert agent.status(sent["message_id"]) == "delivered"
    assert provider.requests == []


def test_one_stranger_refuses_the_whole_call_and_is_logged(new_agent):
    agent = new_agent(allowlist=["@example.org"])
    response = agent.try_send(cc=[ADA, "b@sub.example.org"], bcc="c@example.edu", body_text="Private words")
    details = refused(response, 403, "recipient_not_allowed")
    del details["hint"]
    assert details == {
        "rejected_to": [],
        "rejected_cc": ["b@sub.example.org"],
        "rejected_bcc": ["c@example.edu"],
        "owner_email_allowed": True,
        "power_user_email_allowed": False,
        "extra_allowlist_entries": ["@example.org"],
    }
    assert not OutboundMessage.objects.exists()
    [entry] = logged("email.refused")
    assert "c@example.edu" in entry.data["detail"] and "Private" not in str(entry.data)


def test_the_integrations_allowlist_applies_to_the_owner_too(new_agent):
    agent = new_agent({"allowlist": ["@example.org"]}, allowlist=["*"])
    assert agent.send(to=ADA)["to"] == ADA
    assert refused(agent.try_send(to="owner"), 403, "recipient_not_allowed")["owner_email_allowed"] is False


def test_each_bad_argument_is_named(new_agent):
    agent = new_agent()
    for name, value in [
        ("to", "nobody"),
        ("to", 7),
        ("to", None),
        ("to", "subscriber"),
        ("to", [OWNER, 7]),
        ("cc", {"a": 1}),
        ("cc", [f"p{n}@example.org" for n in range(51)]),
        ("reply_to", f"{ADA}, {OWNER}"),
        ("from", OWNER),
        ("subject", " "),
        ("subject", "x" * 201),
        ("subject", "a\u2028b"),
        ("subject", "a\ud800"),
        ("body_text", "x" * 50_001),
        ("body_text", "a\0"),
        ("body_text", " \n"),
        ("body_html", "x" * 200_001),
        ("send_in", 5),
        ("scheduled_at", "2020-01-01T00:00:00Z"),
        ("scheduled_at", "2999-01-01"),
        ("headers", {"X-A": "a\r\nBcc: x@example.edu"}),
        ("headers", {"Bcc:": "x"}),
        ("headers", "X-A: 1"),
        ("headers", {"X-A": "1", "x-a": "2"}),
        ("headers", {f"X-{n}": "1" for n in range(51)}),
        ("headers", {"X-\ud800": "1"}),
        ("headers", {"X-A": ["1", "2"]}),
        ("attachments", [FILE] * 21),
        ("attachments", [{"filename": "a.txt"}]),
        ("attachments", [{**FILE, "content": "not base64!"}]),
        ("attachments", [{**FILE, "path": "https://127.0.0.1/"}]),
        ("attachments", [None]),
        ("attachments", ["x"]),
        ("attachments", [{**FILE, "content_type": "a\r\nb"}]),
        ("attachments", [{**FILE, "filename": "a.exe"}]),
        ("a\0\ud800", 1),
    ]:
        details = refused(agent.try_send(**{name: value}), 400, "invalid_arguments")
        assert list(details["fields"]) == [name], (name, value, details)
    both = agent.try_send(send_in="1h", scheduled_at="2031-01-01")
    assert set(refused(both, 400, "invalid_arguments")["fields"]) == {"send_in", "scheduled_at"}
    for body in (b"{", b"[]", b"7", b"[" * 100_000, b"\xff", b'{"to": NaN}'):
        refused(agent.api("POST", "/api/v1/tools/send_email", body), 400, "invalid_arguments")
    assert not OutboundMessage.objects.exists()


def test_sloppy_arguments_are_the_same_call_as_clean_ones(new_agent):
    agent = new_agent(allowlist=["@example.org"])
    clean = agent.send(subject="S", cc=[ADA, "bo@example.org"], headers={"X-A": "1"}, attachments=[FILE])
    sloppy = agent.send(
        to=" OWNER ",
        subject=" S ",
        cc="Ada <ADA@example.org>; bo@example.org,",
        bcc=None,
        reply_to="",
        headers=[{"name": "X-A", "value": 1}],
        send_in=None,
        scheduled_at=" ",
        idempotency_key="",
        attachments=[{"filename": "a.txt", "content": "data:text/plain;base64, aGk\n", "path": None}],
    )
    assert sloppy == {**clean, "duplicate": True}


def test_reserved_headers_are_refused_in_any_case(new_agent):
    names = ["bcc", "MESSAGE-ID", "X-Mailward-Id", "resent-to", "X-PM-Message-Stream", "Return-Path"]
    response = new_agent().try_send(headers={"X-Fine": "1", **dict.fromkeys(names, "x")})
    assert refused(response, 400, "reserved_headers")["rejected_headers"] == names


def test_a_blank_header_is_absent_unless_it_is_reserved_or_breaks_the_line(new_agent):
    agent = new_agent()
    agent.send(headers={"X-A": " ", "X-B": None, " X-C ": "c"})
    assert OutboundMessage.objects.get().headers == {"X-C": "c"}
    refused(agent.try_send(headers={"Bcc": ""}), 400, "reserved_headers")
    for headers in ({"X-A": "\r\n"}, {"X-A\n": "a"}, "X-A: a"):
        assert "headers" in refused(agent.try_send(headers=headers), 400, "invalid_arguments")["fields"]


@pytest.mark.parametrize("holder", ["agent", "integration"])
@pytest.mark.usefixtures("stopped_clock")
def test_the_hourly_limit_is_a_sliding_window(new_agent, holder):
    agent = new_agent(hourly_limit=2) if holder == "agent" else new_agent({"hourly_limit": 2})
    agent.send(subject="First")
    pass_time(minutes=40)
    refused(agent.try_send(to="x@example.edu"), 403, "recipient_not_allowed")
    agent.send()
    response = agent.try_send()
    assert (
        1190 < refused(response, 429, "rate_limited")["retry_after"] == int(response["Retry-After"]) <= 1200
    )
    pass_time(minutes=21)
    agent.send()
    refused(agent.try_send(), 429, "rate_limited")


def test_scheduled_mail_waits_and_can_be_cancelled(new_agent, provider):
    agent = new_agent()
    due = (datetime.now(UTC) + timedelta(hours=1)).replace(microsecond=0, tzinfo=None).isoformat()
    kept, dropped = agent.send(scheduled_at=due), agent.send(send_in="1 Hour")
    assert (kept["status"], kept["scheduled_at"]) == ("scheduled", due + "Z")
    assert agent.call("cancel_email", message_id=dropped["message_id"].upper())["status"] == "cancelled"
    pass_time(minutes=59)
    work()
    assert provider.sent == []
    pass_time(minutes=1)
    work()
    assert [sent.subject for sent in provider.sent] == [kept["subject"]]
    refused(agent.post("cancel_email", message_id=kept["message_id"]), 409, "not_cancellable")
    refused(new_agent().post("cancel_email", message_id=kept["message_id"]), 404, "not_found")
    refused(agent.post("check_email_status", message_id="made-up"), 404, "not_found")


def test_a_reply_is_threaded_and_marks_the_original_read(new_agent, provider):
    agent = new_agent(allowlist=[ADA])
    agent.receive(mail("Order", Message_ID="<two@example.org>", References="<one@example.org>"))
    [original] = agent.messages()
    agent.send(to=ADA, subject="Refund", in_reply_to_inbound_id=original["id"])
    work()
    agent.send(
        subject="Own", in_reply_to_inbound_id=original["id"], headers={"in-reply-to": "<mine@example.com>"}
    )
    work()
    usual, own = (sent.headers for sent in provider.sent)
    assert (usual["in-reply-to"], usual["auto-submitted"]) == ("<two@example.org>", "auto-replied")
    assert usual["references"].split() == ["<one@example.org>", "<two@example.org>", usual["message-id"]]
    assert own["in-reply-to"] == "<mine@example.com>"
    assert agent.messages() == []
    thread = agent.call("read_email", id=original["id"])["thread"]
    assert [entry["subject"] for entry in thread] == ["Order", "Refund", "Own"]


def test_the_content_type_of_a_call_does_not_matter(new_agent):
    body = json.dumps(send_arguments()).encode()
    response = new_agent().api(
        "POST", "/api/v1/tools/send_email/", body, Content_Type="application/x-www-form-urlencoded"
    )
    assert response.json()["status"] == "queued"
