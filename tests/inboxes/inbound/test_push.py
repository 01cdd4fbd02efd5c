import base64

import pytest
from django.db import OperationalError

from inboxes import ingest
from inboxes.inbound import push
from inboxes.mime import body
from inboxes.models import Content, Inbox, Message
from tests.support.calls import ADA, BO, FROM, mail, refused
from tests.support.inprocess import logged

DATE, ID = "Tue, 10 Mar 2026 09:00:00 +0100", "<same@example.org>"
RAW = mail(
    "Grüße", "Zwei Stück, bitte.", f'"Quill, Zoë" <{ADA}>', {"Maße.txt": "3 x 4"},
    Cc=BO, Reply_To=BO, Date=DATE, Message_ID=ID, Precedence="bulk",
)  # fmt: skip
POSTMARK = {
    "FromFull": {"Email": ADA, "Name": "Quill, Zoë"},
    "ToFull": [{"Email": FROM, "Name": ""}],
    "CcFull": [{"Email": BO, "Name": ""}],
    "ReplyTo": BO,
    "Subject": "Grüße",
    "Date": DATE,
    "MessageID": "postmarks-own-id",
    "TextBody": "Zwei Stück, bitte.",
    "HtmlBody": "",
    "Headers": [{"Name": "Message-ID", "Value": ID}, {"Name": "Precedence", "Value": "bulk"}],
    "Attachments": [
        {"Name": "Maße.txt", "ContentType": "text/plain", "Content": base64.b64encode(b"3 x 4\r\n").decode()}
    ],
}
PLAIN = {"from": f"Zoë <{ADA}>", "to": FROM, "subject": "Form", "text": "Hello"}
AS_MAIL = {"Content-Type": "message/rfc822"}


def as_read(agent):
    """The inbox's one mail, without what each inbox makes up for itself."""
    [listed] = agent.messages()
    message = agent.call("read_email", id=listed["id"])["message"]
    for file in message["attachments"]:
        file["text"] = agent.call("read_attachment", id=file.pop("id"))["text"]
    return {name: value for name, value in message.items() if name not in ("id", "inbox", "received_at")}


def test_a_raw_mail_is_stored_as_it_came_and_logged(new_agent):
    agent = new_agent()
    agent.receive(RAW)
    message = as_read(agent)
    assert (message["from"], message["from_name"], message["cc"]) == (ADA, "Quill, Zoë", [BO])
    assert (message["text"], message["internet_message_id"]) == ("Zwei Stück, bitte.", ID)
    assert [file["filename"] for file in message["attachments"]] == ["Maße.txt"] and message["automated"]
    assert bytes(Content.objects.get().raw) == RAW
    assert [entry.data["subject"] for entry in logged("message.received")] == ["Grüße"]


@pytest.mark.parametrize("more", [{}, {"RawEmail": RAW.decode()}], ids=["fields", "RawEmail"])
def test_postmark_gives_the_same_message_as_the_raw_mail(new_agent, more):
    raw, postmark = new_agent(), new_agent(inbox={"kind": "postmark"})
    raw.receive(RAW)
    for post in (POSTMARK | more, POSTMARK):
        assert postmark.hook("inbound", post).status_code == 200
    assert as_read(postmark) == as_read(raw)


def test_plain_json_gives_the_same_message_as_the_raw_mail(new_agent):
    raw, plain = new_agent(), new_agent()
    raw.receive(mail("Form", "Hello", PLAIN["from"], Cc=BO, Message_ID=ID))
    assert plain.hook("inbound", PLAIN | {"cc": [BO], "internet_message_id": ID}).status_code == 200
    assert as_read(plain) | {"date": ""} == as_read(raw) | {"date": ""}


def test_a_line_break_in_json_adds_no_header(new_agent):
    agent = new_agent()
    agent.hook("inbound", PLAIN | {"subject": f"Form\r\nCc: {BO}", "text": None, "html": "<p>Hi &amp; bye"})
    message = as_read(agent)
    assert (message["cc"], message["text"]) == ([], "Hi & bye")


@pytest.mark.parametrize(
    ("kind", "post", "field"),
    [
        ("raw", b"", "body"),
        ("raw", b"{no", "body"),
        ("raw", [], "body"),
        ("raw", PLAIN | {"from": "nobody"}, "from"),
        ("raw", PLAIN | {"text": 3}, "text"),
        ("postmark", PLAIN, "body"),
        ("postmark", {"RecordType": "Bounce", "From": ADA}, "RecordType"),
        ("postmark", POSTMARK | {"Attachments": ["x"]}, "Attachments"),
    ],
)
def test_a_bad_post_is_refused_by_its_field(new_agent, kind, post, field):
    agent = new_agent(inbox={"kind": kind})
    assert field in refused(agent.hook("inbound", post), 400, "invalid_arguments")["fields"]
    assert not Message.objects.exists()


def test_a_duplicate_has_the_same_id_sender_and_date(new_agent):
    agent, other = new_agent(), new_agent()
    same = {"Message_ID": ID, "Date": DATE}
    agent.receive(mail("First", **same))
    agent.receive(b"Received: by relay\r\n" + mail("Repeat", **same))
    agent.receive(mail("Other sender", sender=BO, **same))
    agent.receive(mail("Other date", Message_ID=ID))
    other.receive(mail("First", **same))
    assert (agent.subjects(), other.subjects()) == (["Other date", "Other sender", "First"], ["First"])
    assert len(logged("message.received")) == 4


def test_without_a_message_id_a_duplicate_has_the_same_content(new_agent):
    agent = new_agent()
    first, second = (mail("Alarm", text, Message_ID=None, Date=DATE) for text in ("Door 1", "Door 2"))
    for raw in (first, b"Received: by relay\n" + first.replace(b"\r\n", b"\n"), second):
        agent.receive(raw)
    assert [message["new_text"] for message in agent.messages()] == ["Door 2", "Door 1"]


def test_a_wrong_token_is_not_found(new_agent):
    agent = new_agent()
    agent.inbound_token = agent.events_token
    refused(agent.hook("inbound", RAW, AS_MAIL), 404, "not_found")
    assert not Message.objects.exists()


def test_a_mail_over_the_limit_is_refused(new_agent, monkeypatch):
    monkeypatch.setattr(push, "MAX_MAIL_BYTES", len(RAW))
    agent = new_agent()
    assert agent.hook("inbound", RAW + b"x", AS_MAIL).status_code == 413
    assert agent.hook("inbound", PLAIN | {"text": "x" * len(RAW)}).status_code == 413
    agent.receive(RAW)
    assert agent.subjects() == ["Grüße"]


def test_a_mail_that_cannot_be_parsed_is_kept_raw_and_flagged(new_agent, monkeypatch):
    agent = new_agent()
    crowded = b"Subject: Crowded\nContent-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nx\n" * 1001
    with monkeypatch.context() as patch:
        patch.setattr(body, "select_body", lambda root: 1 / 0)
        agent.receive(RAW)
    for raw in (crowded, b"\xff\0 no mail", mail("Fine")):
        agent.receive(raw)
    assert agent.subjects() == ["Fine", "", "Crowded", "Grüße"]
    flagged = Message.objects.exclude(problem="").order_by("pk")
    assert [bytes(message.content.raw) for message in flagged] == [RAW, crowded, b"\xff\0 no mail"]


@pytest.mark.parametrize(("fault", "status"), [(OperationalError, 503), (RuntimeError, 500)])
def test_an_internal_error_asks_for_a_retry_and_stores_nothing(new_agent, monkeypatch, fault, status):
    def fail(entries):
        raise fault

    agent = new_agent()
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "record_all", fail)
        assert agent.hook("inbound", RAW, AS_MAIL).status_code == status
    assert not Message.objects.exists()
    agent.receive(RAW)
    assert agent.subjects() == ["Grüße"]


def test_an_inbox_that_is_switched_off_asks_for_a_retry(new_agent):
    agent = new_agent()
    Inbox.objects.update(active=False)
    refused(agent.hook("inbound", RAW, AS_MAIL), 503, "unavailable")


@pytest.mark.parametrize(
    ("results", "verified"),
    [
        (["mx.example.com; spf=fail; dmarc=pass (p=none) header.from=example.org"], True),
        (["mx.example.com; dkim=pass header.d=example.org"], False),
        (["mx.example.com; dmarc=pass header.from=example.net"], False),
        (["mx.example.edu; dmarc=pass header.from=example.org"], False),
        (["mx.example.com; spf=pass (; dmarc=pass header.from=example.org)"], False),
        (["mx.example.com; dmarc=fail", "mx.example.com; dmarc=pass header.from=example.org"], False),
    ],
)
def test_only_the_trusted_servers_topmost_verdict_verifies_a_sender(new_agent, results, verified):
    agent = new_agent(inbox={"trusted_authserv_id": "mx.example.com"})
    agent.receive("".join(f"Authentication-Results: {line}\r\n" for line in results).encode() + mail())
    assert agent.messages()[0]["sender_verified"] is verified
