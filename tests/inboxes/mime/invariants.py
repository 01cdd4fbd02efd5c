"""Invariants of the parser that must hold for any input. The property tests and the fuzzer check them."""

from inboxes import mime
from inboxes.inbound import payloads
from inboxes.mime import html
from integrations.lib.text import storable


def check_mail(raw):
    mail = mime.parse(raw, trusted_authserv_id="mx.example.com")
    assert "could not be parsed" not in mail.problem
    names = [file.filename for file in mail.attachments]
    addresses = [mail.from_address, mail.reply_to, *mail.to, *mail.cc]
    for text in (mail.subject, mail.from_name, mail.message_id, mail.text, mail.new_text, *addresses, *names):
        assert storable(text) == text
    assert len(mail.new_text) <= 2000 and all(len(address) <= 320 for address in addresses)
    assert all(name.strip(".") and "/" not in name and "\\" not in name for name in names)
    assert mail.identity == mime.parse_headers(raw).identity
    for file in mail.attachments[:3]:
        assert len(mime.attachment_content(raw, file.part)) == file.size
    assert "\0" not in mime.html_body(raw)[0]


def check_text(text):
    """Check the text as HTML, as the body of a reply, and as the raw mail in Postmark's JSON."""
    shown = html.to_text(text)
    assert storable(shown) == shown
    new, _ = mime.new_text(text, "Re: Hello")
    assert bool(new) == bool(text.strip())
    assert payloads.from_postmark({"RawEmail": text or " "})
