"""Pushed mail is stored whole, or the sender or the reader is told what is missing."""

import json
from urllib.parse import urlencode

import pytest

from inboxes.models import Content, Message
from tests.support.calls import ADA, FROM, mail, refused

FIELDS = {"from": ADA, "to": FROM, "subject": "Form"}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"


def post(agent, body, content_type):
    return agent.hook("inbound", body, {"Content-Type": content_type})


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (urlencode(FIELDS | {"text": "Hello"}).encode(), FORM),
        (b"from=ada@example.org&text=Note: not encoded", FORM),
        (b"from=ada@example.org\r\ntext=Hello\r\n", "text/plain"),
        (b'--b\r\nContent-Disposition: form-data; name="text"\r\n\r\nHello\r\n--b--\r\n', MULTIPART),
    ],
)
def test_form_fields_are_refused(new_agent, body, content_type):
    details = refused(post(new_agent(), body, content_type), 400, "invalid_arguments")
    assert "Form fields" in details["fields"]["body"][0]
    assert not Message.objects.exists()


@pytest.mark.parametrize("content_type", [FORM, MULTIPART, "text/plain", "application/json"])
def test_a_whole_mail_is_taken_under_any_content_type(new_agent, content_type):
    agent, raw = new_agent(), mail("Whole", "a=b&c=d")
    assert post(agent, raw, content_type).status_code == 200
    assert (agent.subjects(), bytes(Content.objects.get().raw)) == (["Whole"], raw)


@pytest.mark.parametrize("more", [{}, {"text": None}, {"text": " ", "html": ""}])
def test_json_with_its_text_under_an_unknown_key_is_refused(new_agent, more):
    response = new_agent().hook("inbound", FIELDS | {"body": "Hello"} | more)
    assert "body" in refused(response, 400, "invalid_arguments")["fields"]["text"][0]
    assert not Message.objects.exists()


def test_json_may_have_other_keys_beside_its_text_or_no_text_at_all(new_agent):
    agent = new_agent()
    assert agent.hook("inbound", FIELDS).status_code == 200
    untyped = "\n " + json.dumps(FIELDS | {"text": "Hello", "crm_id": 7})
    assert post(agent, untyped.encode(), FORM).status_code == 200
    assert [message["new_text"] for message in agent.messages()] == ["Hello", ""]


def people(count, name="", separator=", "):
    return separator.join(f"{name}<p{number}@example.org>" for number in range(count))


@pytest.mark.parametrize(
    ("fields", "listed", "problem"),
    [
        ({"to": people(500)}, 500, ""),
        ({"to": people(400, "N" * 150)}, 400, ""),
        ({"to": people(501)}, 500, "Its To header is too long"),
        ({"cc": people(501)}, 1, "Its Cc header is too long"),
        ({"to": people(150, separator=" ")}, 100, "Its To header is too long"),
        ({"cc": people(400, "N" * 300)}, 1, "Its Cc header is too long"),
        ({"subject": "s" * 2000}, 1, ""),
        ({"subject": "s" * 2001}, 1, "Its subject was cut"),
    ],
)
def test_a_header_that_is_cut_flags_the_mail(new_agent, fields, listed, problem):
    agent = new_agent()
    assert agent.hook("inbound", FIELDS | {"text": "Hello"} | fields).status_code == 200
    [message] = agent.messages()
    assert (len(message["to"]), message["new_text"]) == (listed, "Hello")
    assert message["problem"].startswith(problem) if problem else not message.get("problem")


@pytest.mark.parametrize("filler", [b"X: y\r\n" * 10_000, b"X: " + b"y" * 600_000 + b"\r\n"], ids=len)
def test_headers_past_the_limit_flag_the_mail(new_agent, filler):
    agent = new_agent()
    agent.receive(filler + mail())
    assert "too many headers" in agent.messages()[0]["problem"]


@pytest.mark.parametrize("with_raw", [True, False])
@pytest.mark.parametrize(("return_path", "automated"), [("<>", True), ("", True), (f"<{ADA}>", False)])
def test_postmarks_return_path_comes_from_its_headers(new_agent, with_raw, return_path, automated):
    agent = new_agent(inbox={"kind": "postmark"})
    fields = {"From": ADA, "Subject": "Hello", "Headers": [{"Name": "Return-Path", "Value": return_path}]}
    assert (
        agent.hook("inbound", fields | ({"RawEmail": mail().decode()} if with_raw else {})).status_code == 200
    )
    [message] = agent.messages()
    assert (message["subject"], message["automated"]) == ("Hello", automated)


@pytest.mark.parametrize("content_type", [FORM, "text/plain"])
@pytest.mark.parametrize("name", ["Prénom", "Your name", "From name", "name*", "Qui êtes-vous ?"])
def test_a_form_is_refused_whatever_its_first_field_is_called(new_agent, name, content_type):
    response = post(new_agent(), f"{name}=Ann&text=Note: call me".encode(), content_type)
    assert "Form fields" in refused(response, 400, "invalid_arguments")["fields"]["body"][0]


@pytest.mark.parametrize("content_type", ["text/plain", "message/rfc822"])
@pytest.mark.parametrize(
    "body",
    [
        b"Name: Ann\nMessage: call me",
        b"Name: Ann\nPhone: 555 0100\n\nCall me",
        b"From: ann@example.org\nSubject: Hello\nDate: today\nMessage: call me\n",
        b"Subject: Hello\nCall me\n\nAnn",
        b"From Ann, with thanks",
        b"https://example.org/call-me",
    ],
)
def test_text_that_would_be_mistaken_for_headers_is_refused(new_agent, body, content_type):
    details = refused(post(new_agent(), body, content_type), 400, "invalid_arguments")
    assert "not a mail" in details["fields"]["body"][0]
    assert not Message.objects.exists()


@pytest.mark.parametrize(
    ("body", "subject", "text"),
    [
        (json.dumps(FIELDS | {"text": "Call me"}).encode(), "Form", "Call me"),
        (b"Call me, please", "", "Call me, please"),
        (b"Subject: Disk full\nX-Host: db1\n", "Disk full", ""),
        (b"From: ann@example.org\nOrganization: Acme\n\nCall me", "", "Call me"),
        (b"Message-ID: <1@example.org>\nThread-Topic: Hi\nSubject: Hi\n\n", "Hi", ""),
    ],
)
def test_a_short_post_that_can_be_read_whole_is_stored(new_agent, body, subject, text):
    agent = new_agent()
    assert post(agent, body, "message/rfc822").status_code == 200
    assert [(message["subject"], message["new_text"]) for message in agent.messages()] == [(subject, text)]


@pytest.mark.parametrize("more", [{"body": "Hello"}, {"Body": "Hello", "TextBody": " ", "HtmlBody": ""}])
def test_postmark_json_with_its_text_under_an_unknown_key_is_refused(new_agent, more):
    response = new_agent(inbox={"kind": "postmark"}).hook("inbound", {"From": ADA, "Subject": "Hi"} | more)
    assert next(iter(more)) in refused(response, 400, "invalid_arguments")["fields"]["TextBody"][0]
    assert not Message.objects.exists()


def test_an_empty_mail_from_postmark_is_stored_even_with_a_key_that_postmark_added(new_agent):
    agent = new_agent(inbox={"kind": "postmark"})
    fields = {"From": ADA, "Subject": "Hi", "MessageID": "1", "TextBody": "", "HtmlBody": "", "New": "key"}
    assert agent.hook("inbound", fields).status_code == 200
    assert agent.subjects() == ["Hi"]
