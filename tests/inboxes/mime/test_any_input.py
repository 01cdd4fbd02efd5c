"""The parser copes with damaged mail, arbitrary text, and mail past its limits."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inboxes import mime
from tests.inboxes.mime.invariants import check_mail, check_text
from tests.inboxes.mime.mails import HEAD, multipart, part, read

CASES = [file.read_bytes() for file in sorted((Path(__file__).parents[2] / "mail").glob("*.eml"))]
PIECES = [
    "\n", "\r", "\0", " ", '"', "\\", "<", ">", ";", ":", "=", "?=", "=?utf-8?B?", "=?x?Q?", "--", "*0*=",
    "é", "\nContent-Type: multipart/related; boundary=", "\nContent-Transfer-Encoding: base64\n", "\nFrom: ",
    "<style>", "</style>", "@media", "{", "}", "<p style='", "color:", "font:", "<ol>", "<li>", "</ol>",
    "<blockquote>", "\n> ", "On 9 Mar 2026 at 16:12 ", " wrote:\n", "a@example.org", "\nSubject: Hello\n",
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=20).map("".join)
edits = st.tuples(st.integers(0, 1000), st.integers(0, 20), texts.map(str.encode) | st.binary(max_size=8))


@settings(max_examples=300)
@given(st.sampled_from(CASES), st.lists(edits, max_size=4))
def test_a_damaged_mail_is_still_read(raw, changes):
    for per_mille, removed, added in changes:
        offset = len(raw) * per_mille // 1000
        raw = raw[:offset] + added + raw[offset + removed :]
    check_mail(raw)


@settings(max_examples=300)
@given(texts)
def test_any_text_is_read(text):
    check_text(text)


def nested(levels):
    body = part("text/plain", "Hello")
    for _ in range(levels):
        body = multipart("mixed", body)
    return body


def side_by_side(parts):
    return multipart("mixed", *[part("text/plain", "Hello")] * parts)


@pytest.mark.parametrize(("build", "limit"), [(nested, 30), (side_by_side, 1000)])
def test_past_a_limit_only_the_headers_are_read(build, limit):
    assert read(build(limit)).text.startswith("Hello")
    mail = mime.parse(HEAD + build(limit + 1))
    assert (mail.subject, mail.text) == ("Hello", "") and f"{limit:,}" in mail.problem


def test_html_past_its_limits_says_that_it_is_cut():
    text = read(part("text/html", "Hello" + "<div>" * 2000 + "deep")).text
    assert text.startswith("Hello") and "too deeply nested" in text
