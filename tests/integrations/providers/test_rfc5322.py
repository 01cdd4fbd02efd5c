import re
from dataclasses import replace
from datetime import UTC, datetime
from email import message_from_bytes
from email.header import decode_header, make_header
from email.policy import default

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from integrations.providers import File, OutgoingEmail
from integrations.providers.rfc5322 import render

MAIL = OutgoingEmail(
    id="1", from_address="Acme <support@acme.example>", to=["ada@example.org"], bcc=["bo@example.org"],
    subject="Hello", text="Hi", date=datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC),
)  # fmt: skip
INJECTION = "=?utf-8?q?x=0D=0ABcc:_eve@example.org?="
LINES = st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]), min_size=1, max_size=200).map(str.strip)


def read(**changes):
    raw = render(replace(MAIL, **changes))
    assert raw.isascii() and raw.endswith(b"\r\n") and not re.search(rb"\r(?!\n)|(?<!\r)\n|\0", raw)
    assert max(map(len, raw.splitlines())) <= 998
    return message_from_bytes(raw, policy=default)


@settings(max_examples=60)
@given(subject=LINES.filter(bool), text=st.text(st.characters(exclude_categories=["Cs"])))
@example(subject=INJECTION, text="a\rb\r\n.\nc\0")
@example(subject="x" * 2000, text="y" * 5000)
@example(subject="word " * 100 + "end", text="Grüße \n")
def test_any_text_is_read_back_as_it_was_written(subject, text):
    mail = read(subject=subject, text=text, headers={"X-Note": subject})
    assert mail["Subject"].strip() == subject and "Bcc" not in mail
    expected = re.sub(r"\r\n?", "\n", text)
    assert mail.get_content().replace("\r\n", "\n") == expected.removesuffix("\n") + "\n"


@pytest.mark.parametrize("name", ["plain.txt", 'a "b" \\c.txt', "Grüße.pdf", "語" * 250, "a;b=c'%41.txt"])
def test_files_keep_their_names_and_bytes(name):
    content = bytes(range(256)) + b"\n\r"
    [part] = read(files=[File(name, "text/plain; charset=latin-1", "", content)]).iter_attachments()
    assert (part.get_filename(), part.get_content_charset()) == (name, "latin-1")
    assert part.get_payload(decode=True) == content


def test_an_inline_picture_stays_with_the_html_and_a_mail_is_never_base64():
    files = [
        File("logo.png", "image/png", "logo", b"png"),
        File("a.eml", "message/rfc822", "", b"Subject: Inner\n\nText\n"),
        File("b.eml", "message/rfc822", "", "Subject: Inner\n\nGrüße\n".encode()),
    ]
    mail = read(html='<img src="cid:logo">', files=files)
    assert [part.get_content_type() for part in mail.walk()] == [
        "multipart/mixed", "multipart/alternative", "text/plain", "multipart/related", "text/html",
        "image/png", "message/rfc822", "text/plain", "application/octet-stream",
    ]  # fmt: skip
    assert [part["Content-ID"] for part in mail.walk() if part["Content-ID"]] == ["<logo>"]


@pytest.mark.parametrize("name", ["Acme, Inc.", "Müller & Söhne, Köln " * 8 + "AG", INJECTION])
def test_the_senders_name_stays_a_name(name):
    raw = render(replace(MAIL, from_address=f'"{name}" <support@acme.example>'))
    mail = message_from_bytes(raw)
    assert str(make_header(decode_header(mail["From"]))).replace('"', "") == f"{name} <support@acme.example>"
    assert "Bcc" not in mail


def test_message_ids_are_never_encoded():
    long = f"<{'x' * 200}@example.org>"
    raw = render(replace(MAIL, headers={"References": f"<ü@example.org> {long}", "In-Reply-To": long}))
    assert f"References: {long}\r\n".encode() in raw and f"In-Reply-To: {long}\r\n".encode() in raw


def test_bcc_is_written_only_on_request_and_a_verdict_never():
    mail = replace(MAIL, html="<p>Hi</p>", headers={"authentication-results": "mx; dmarc=pass"})
    assert b"bo@" not in render(mail) and b"dmarc" not in render(mail)
    assert render(mail, with_bcc=True).replace(b"Bcc: bo@example.org\r\n", b"") == render(mail)
