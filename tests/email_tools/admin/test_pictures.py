from base64 import b64encode

import pytest

from email_tools.admin import preview
from inboxes import mime
from tests.support.visitor import document

PNG = b"\x89PNG\r\n\x1a\n"
SHOWN = f"data:image/png;base64,{b64encode(PNG).decode()}"


def sources(html, headers, content=PNG):
    raw = (
        f"Content-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html\n\n{html}\n--b\n"
        f"{headers}\nContent-Transfer-Encoding: base64\n\n{b64encode(content).decode()}\n--b--\n"
    )
    return document(preview.response(*mime.html_body(raw.encode()))).xpath("//@src | //@background")


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("cid:logo@example.org", "Content-Type: image/png\nContent-ID: <logo@example.org>"),
        ("CID:Logo@Example.org", "Content-Type: image/png\nContent-ID: <logo@example.org>"),
        ("cid:our%20logo%40example.org", "Content-Type: image/png\nContent-ID: <our logo@example.org>"),
        ("cid:100%25", "Content-Type: image/png\nContent-ID: <100%25>"),
        (" cid:<logo> ", "Content-Type: image/png\nContent-ID:\n < logo > (the logo)"),
        ("cid:logo", "Content-Type: application/octet-stream\nContent-ID: logo"),
        ("cid:logo", "Content-Type: image/x-png\nContent-ID: <logo>"),
        ("cid:logo.png", "Content-Type: image/png; name=logo.png"),
        ("logo.png", "Content-Type: image/png\nContent-Location: logo.png"),
    ],
)
def test_a_picture_shows_however_the_mail_refers_to_it(url, headers):
    html = f'<img src="{url}"><table><tr><td background="{url}">A</td></tr></table>'
    assert sources(html, headers) == [SHOWN, SHOWN]


def test_nothing_but_the_mails_own_pictures_is_loaded():
    html = (
        '<img src="cid:a"><img src="cid:b"><img src=""><table background="https://remote.example/a"></table>'
    )
    assert sources(html, "Content-Type: text/html\nContent-ID: <a>", b"<b>No picture</b>") == []


def test_a_picture_that_is_too_large_does_not_hide_the_next(monkeypatch):
    monkeypatch.setattr(preview, "_MAX_IMAGE_BYTES", 10)
    files = {"large": ("image/png", PNG * 2), "small": ("image/png", PNG)}
    response = preview.response('<img src="cid:large"><img src="cid:small">', files)
    assert document(response).xpath("//@src") == [SHOWN]
