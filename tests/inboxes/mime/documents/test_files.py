"""An attachment's text is extracted according to its type or its file name."""

import pytest

from inboxes import mime
from tests.inboxes.mime.mails import HEAD, multipart, part


def attachment_text(content_type, filename, content):
    file = part(content_type, content, f"Content-Disposition: attachment; filename={filename}")
    raw = HEAD + multipart("mixed", part("text/plain", "See the file."), file)
    [attachment] = mime.parse(raw).attachments
    return mime.attachment_text(raw, attachment)


@pytest.mark.parametrize(
    ("content_type", "filename", "content", "expected"),
    [
        ("text/plain; charset=iso-8859-1", "a.txt", b"Gr\xfc\xdfe", "Grüße"),
        ("application/vnd.ms-excel", "a.csv", "a,b", "a,b"),
        ("text/html", "a.html", "<p>Shown</p><p hidden>Hidden</p>", "Shown"),
        ("message/rfc822", "a.eml", HEAD + b"\nInside", "From: <ada@example.org>\nSubject: Hello\n\nInside"),
    ],
)
def test_the_text_of_an_attachment(content_type, filename, content, expected):
    assert attachment_text(content_type, filename, content) == expected


def test_an_image_is_refused_with_its_type():
    with pytest.raises(mime.Unreadable, match="image/png"):
        attachment_text("image/png", "a.png", "x")
