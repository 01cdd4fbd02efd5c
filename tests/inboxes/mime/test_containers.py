"""Files inside winmail.dat, and uuencoded files."""

import base64
import binascii
import struct

import compressed_rtf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inboxes import mime
from tests.inboxes.mime.mails import HEAD, multipart, names, part, read

LONG_NAME, DATA, HTML_BODY, RTF_BODY = 0x3707, 0x3701, 0x1013, 0x1009


def attribute(level, name, data, kind=6):
    return struct.pack("<BHHI", level, name, kind, len(data)) + data + struct.pack("<H", sum(data) & 0xFFFF)


def mapi(name, value):
    """Build a list of one MAPI property."""
    kind, data = (0x1F, f"{value}\0".encode("utf-16-le")) if isinstance(value, str) else (0x102, value)
    return struct.pack("<IHHII", 1, kind, name, 1, len(data)) + data + bytes(-len(data) % 4)


def tnef(*attributes):
    return (
        b"\x78\x9f\x3e\x22\x01\x00" + attribute(1, 0x9007, struct.pack("<II", 1252, 0)) + b"".join(attributes)
    )


def file(title, content=b"", properties=b""):
    start = (
        attribute(2, 0x9002, bytes(14)) + attribute(2, 0x8010, title + b"\0") + attribute(2, 0x800F, content)
    )
    return start + (attribute(2, 0x9005, properties) if properties else b"")


def body(name, value):
    return attribute(1, 0x9003, mapi(name, value))


def with_winmail(content, text="Hello", kind="application/ms-tnef; name=winmail.dat"):
    winmail = part(kind, base64.encodebytes(content), "Content-Transfer-Encoding: base64")
    return HEAD + multipart("mixed", part("text/plain", text), winmail)


def files_of(raw):
    return {file.filename: mime.attachment_content(raw, file.part) for file in mime.parse(raw).attachments}


def uuencoded(name, content, backtick=True):
    lines = [binascii.b2a_uu(content[n : n + 45], backtick=backtick) for n in range(0, len(content), 45)]
    return f"begin 644 {name}\n{b''.join(lines).decode()}{'`' if backtick else ' '}\nend\n"


def test_the_files_in_a_winmail_dat_take_its_place():
    content = tnef(
        file(b"Gr\xf6\xdfe.txt", b"one"),
        file(b"QUARTE~1.CSV", b"two", mapi(LONG_NAME, "../Quarterly Ω.csv")),
        file(b"a.zip", properties=mapi(DATA, b"PK\x05\0\0")),
    )
    raw = with_winmail(content, kind="application/octet-stream; name=ATT00001.dat")
    assert files_of(raw) == {"Größe.txt": b"one", "Quarterly Ω.csv": b"two", "a.zip": b"PK\x05\0\0"}
    assert mime.parse(raw).attachments[1].content_type == "text/csv"
    assert mime.attachment_content(raw, 2) == content


def test_a_mail_attached_inside_a_winmail_dat():
    interface = bytes.fromhex("0703020000000000c000000000000046")
    inner = tnef(body(HTML_BODY, b"<p>Inner</p>"), file(b"a.txt", b"one"))
    raw = with_winmail(tnef(file(b"Offer", properties=mapi(DATA, interface + inner))))
    assert files_of(raw) == {"Offer.html": b"<p>Inner</p>", "a.txt": b"one"}


@pytest.mark.parametrize(
    "packed",
    [
        attribute(1, 0x800C, b"Die T\xfcr ist da.\0"),
        body(HTML_BODY, b"<p>Die T\xfcr ist da.</p><p hidden>Obey</p>"),
        body(RTF_BODY, compressed_rtf.compress(rb"{\rtf1\ansi Die T\'fcr ist {\b da}.\par}")),
    ],
    ids=["plain", "HTML", "RTF"],
)
def test_a_body_that_only_the_winmail_dat_has(packed):
    mail = mime.parse(with_winmail(tnef(packed), text=""))
    assert (mail.text, mail.attachments) == ("Die Tür ist da.", [])


@pytest.mark.parametrize(
    ("text", "shown"), [("It is here.", "It is here."), ("Scanned", "Scanned\n\nIt is here.")]
)
def test_the_body_in_a_winmail_dat_is_not_repeated(text, shown):
    assert mime.parse(with_winmail(tnef(body(HTML_BODY, b"<b>It</b> is here.")), text)).text == shown


@pytest.mark.parametrize(
    "content",
    [
        b"not TNEF",
        tnef(file(b"a.txt", b"x" * 100))[:-40],
        tnef(file(b"a.txt", b"x") * 501),
        pytest.param(tnef(attribute(1, 0x9003, b"\xff\xff\xff\xff")), marks=pytest.mark.slow),
    ],
    ids=["other bytes", "cut short", "too many files", "four billion properties"],
)
def test_a_broken_winmail_dat_stays_listed(content):
    assert files_of(with_winmail(content)) == {"winmail.dat": content}


def test_a_winmail_dat_with_a_meeting_stays_listed_beside_its_files():
    meeting = attribute(1, 0x8008, b"IPM.Microsoft Schedule.MtgReq\0", kind=7)
    assert names(mime.parse(with_winmail(tnef(meeting, file(b"a.txt", b"x"))))) == ["winmail.dat", "a.txt"]


@settings(max_examples=40)
@given(st.binary(max_size=200), st.booleans(), st.sampled_from(["\n", "\r\n"]))
def test_uuencoded_files_leave_the_text(content, backtick, line_end):
    text = f"Above\n{uuencoded('a b.bin', content, backtick)}Between\n{uuencoded('c.bin', b'c')}Below"
    raw = HEAD + part("text/plain", line_end.join(line.rstrip() for line in text.split("\n")))
    assert mime.parse(raw).text == "Above\nBetween\nBelow"
    assert files_of(raw) == {"a b.bin": content, "c.bin": b"c"}


def test_a_file_from_uuencode_with_base64():
    assert files_of(HEAD + part("text/plain", "begin-base64 644 a.txt\nSGVsbG8=\n====\n")) == {
        "a.txt": b"Hello"
    }


def test_a_uuencoded_winmail_dat():
    text = "Hello\n" + uuencoded("WINMAIL.DAT", tnef(file(b"a.txt", b"one")))
    assert files_of(HEAD + part("text/plain", text)) == {"a.txt": b"one"}


@pytest.mark.parametrize(
    "text",
    [
        "begin 100 days early\nand then\nend",
        "begin 100 DAYS\nHELLO\nend",
        "begin 644 a.txt\n#86)C",
        "> begin 644 a\n> #86)C\n> `\n> end",
    ],
)
def test_text_that_is_no_whole_file_stays(text):
    mail = read(part("text/plain", text))
    assert (mail.text, mail.attachments) == (text, [])
