"""Choosing the body and the attachments, and decoding their content and file names."""

import base64

import pytest

from inboxes import mime
from inboxes.inbound import payloads
from inboxes.mime.transfer import from_base64
from tests.inboxes.mime.mails import HEAD, multipart, names, part, read

PLAIN, HTML = part("text/plain", "One"), part("text/html", "<p>One</p>")
MORE = part("text/plain", "Two")
PICTURE = part("image/png; name=a.png", "x", "Content-ID: <a>")
NAMED = part("text/plain; name=body.txt", "One", "Content-Disposition: inline; filename=body.txt")
STRUCTURES = {
    "texts around a related picture": (multipart("related", PLAIN, PICTURE, MORE), "One\n\nTwo", ["a.png"]),
    "a related picture comes first": (multipart("related; start=<a>", PICTURE, HTML), "One", ["a.png"]),
    "a related text that is referred to": (
        multipart("related", HTML, part("text/plain; name=n.txt", "x", "Content-ID: <n>")),
        "One",
        ["n.txt"],
    ),
    "texts around an alternative picture": (
        multipart("alternative", PLAIN, PICTURE, MORE),
        "One\n\nTwo",
        ["a.png"],
    ),
    "one text twice": (multipart("alternative", PLAIN, PLAIN), "One", []),
    "HTML around a picture": (
        multipart(
            "alternative", part("text/plain"), multipart("mixed", HTML, PICTURE, part("text/html", "Two"))
        ),
        "One\n\nTwo",
        ["a.png"],
    ),
    "a named body": (NAMED, "One", []),
    "a named body above a footer": (multipart("mixed", NAMED, MORE), "One\n\nTwo", []),
    "named versions": (multipart("alternative", NAMED, part("text/html; name=b.html", "One")), "One", []),
    "an inline file below the body": (multipart("mixed", MORE, NAMED), "Two", ["body.txt"]),
    "a text file alone": (
        part("text/plain", "x", "Content-Disposition: attachment; filename=a.txt"),
        "",
        ["a.txt"],
    ),
    "AMP": (multipart("alternative", PLAIN, part("text/x-amp-html", "x"), HTML), "One", []),
    "a resource fork": (
        multipart(
            "mixed", PLAIN, multipart("appledouble", part("application/applefile; name=a.png"), PICTURE)
        ),
        "One",
        ["a.png"],
    ),
    "enriched text": (
        part("text/enriched", "<color><param>red</param>One</color>\n<<2\n\nTwo"),
        "One <2\nTwo",
        [],
    ),
    "enriched beside plain": (
        multipart("alternative", PLAIN, part("text/enriched", "<b>One</b>!")),
        "One",
        [],
    ),
    "flowed text": (part("text/plain; format=flowed", "One \ntwo \n\n> a \n> b"), "One two \n\n> a b", []),
}


@pytest.mark.parametrize("kind", STRUCTURES)
def test_parts_are_sorted_into_body_and_attachments(kind):
    body, text, files = STRUCTURES[kind]
    mail = read(body)
    assert (mail.text, names(mail)) == (text, files)


@pytest.mark.parametrize(
    "plain",
    [
        "", "\u00a0\u200b", ".", "null", "This message needs an HTML-capable mail client.",
        "Ihr Programm kann kein HTML anzeigen.", "<p>Your code is <b>1234</b></p>", "Your code is<br>1234",
        "body { margin: 0; } Your code",
        "View this email in your browser: https://example.org/" + "x" * 1000,
    ],
)  # fmt: skip
def test_a_useless_plain_part_gives_way_to_the_html(plain):
    useless = part("text/plain", plain)
    body = multipart("alternative", useless, part("text/html", "<p>Your code is 1234</p>"))
    assert read(body).text == "Your code is 1234"


def test_a_plain_part_that_is_only_a_footer_gives_way_to_the_html():
    footer = part("text/plain", "Example Shop, 1 High Street. You get this as our customer. " * 6)
    assert "offer" in read(multipart("alternative", footer, part("text/html", "<p>An offer</p>" * 200))).text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "“5 €”"), ("us-ascii", "utf-8", "Grüße"), ("gb2312", "gbk", "朱镕基"),
        ("Shift_JIS", "cp932", "①㈱"), ("x-sjis", "cp932", "髙"), ("euc-kr", "cp949", "똠"),
        ("windows-874", "cp874", "ไทย"), ("iso-2022-jp", "iso2022_jp_ext", "会議 ｱｲ a\\~"),
        ("CP-850", "cp850", "é"), ("utf8", "utf-8", "é"),
        ("unicode-1-1-utf-7", "utf-7", "é"), ("no-such", "utf-8", "é"), ("hex", "utf-8", "é"),
    ],
)  # fmt: skip
def test_charset_labels(label, codec, text):
    assert read(part(f'text/plain; charset="{label}"', text.encode(codec))).text == text


def test_iso_2022_jp_includes_the_windows_characters():
    assert read(part("text/plain; charset=ISO-2022-JP", b"\x1b$B-!2q\x1b(B.")).text == "①会."


@pytest.mark.parametrize("size", [57, 58, 59, 114, 200])
@pytest.mark.parametrize(
    "footer",
    [
        b"", b"-- \nThe list", b"\n____\nlist", b"Sent via the garden list\n", b"\nlist@example.org\n",
        b"To leave, write to us.", b"=====\nScanned", b"https://example.org/list", b"[Scanned by Example]",
    ],
)  # fmt: skip
def test_base64_ends_where_a_footer_begins(size, footer):
    content = bytes(range(255, 255 - size, -1))
    encoded = base64.encodebytes(content)
    for variant in (encoded, encoded.replace(b"=", b""), encoded.translate(bytes.maketrans(b"+/", b"-_"))):
        assert from_base64(variant + footer) == content


@pytest.mark.parametrize(
    "encoded",
    [
        b"SGVsbG8gYWxs",
        b"SGVs bG8g\n YWxs",
        b"SGVsbA==\nbyBhbGw=",
        b"SGVs!bG8g*-YWxs",
        b"SGVsbG8g\n\nYWxs====",
    ],
)
def test_sloppy_base64(encoded):
    assert from_base64(encoded) == b"Hello all"


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ('"Invoice 03/2026.pdf"', "Invoice 03_2026.pdf"),
        ('"../../etc/passwd"', "passwd"),
        (r'"C:\Users\Ada\plan.pdf"', "plan.pdf"),
        ('"the "best" plan.pdf"; size=3', 'the "best" plan.pdf'),
        (r'"the \"best\"; plan.pdf"', 'the "best"; plan.pdf'),
        ('"plan.pdf" size="3"', "plan.pdf"),
        ('"plan.pdf', "plan.pdf"),
        ("'plan.pdf'", "plan.pdf"),
        ("Ada's new plan.pdf", "Ada's new plan.pdf"),
        ('"=?utf-8?Q?Pl=C3?=\n =?utf-8?Q?=A4ne?.pdf?="', "Pläne?.pdf"),
        ('".."', "attachment-2.pdf"),
    ],
)
def test_file_names(given, name):
    file = part("application/pdf", "x", f"Content-Disposition: attachment; filename={given}")
    assert names(read(multipart("mixed", PLAIN, file))) == [name]


@pytest.mark.parametrize(
    ("sent", "expected"),
    [("Grüße “so”", "Grüße “so”"), ("Gr\ufffd\ufffde", "From the fields"), ("東京", "From the fields")],
)
def test_postmarks_raw_mail_is_text_and_not_bytes(sent, expected):
    raw = HEAD + multipart("mixed", part("text/plain; charset=iso-8859-1", sent), PICTURE)
    payload = {"RawEmail": raw.decode(), "From": "ada@example.org", "TextBody": "From the fields"}
    assert mime.parse(payloads.from_postmark(payload)).text == expected
