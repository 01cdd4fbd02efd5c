"""Receives mail that is posted to a webhook inbox's URL."""

import re
from collections.abc import Mapping, Sequence
from email.utils import formatdate, make_msgid, quote

from inboxes import routing
from inboxes.inbound import detection, payloads, pending_fetches
from inboxes.ingest import MAX_MAIL_BYTES, Incoming, ingest
from inboxes.mime import addresses
from inboxes.models import Inbox, Message
from integrations import vault
from integrations.lib.errors import Refusal, invalid, not_found, too_large
from integrations.lib.http import MIB, parse_json
from integrations.lib.text import one_line
from integrations.providers import resend_inbound
from integrations.providers.webhook_errors import provider_faults

MAX_POST_BYTES = 150 * MIB
# In a URL, the + of name+tag@ means a space unless it is escaped. This finds each such address of a list.
_BARE_ADDRESS = re.compile(r"((?:^|[,;<]) *)([^@<>,;\s][^@<>,;]*@[^@<>,;\s]+)(?= *(?:[,;>]|$))")


def inbox_for(token: str) -> Inbox:
    """Return the active inbox that the URL's token belongs to, or raise a Refusal."""
    # An inbox keeps its token when it changes to a kind that has no URL.
    with_url = Inbox.objects.exclude(kind__in=[Inbox.Kind.IMAP, Inbox.Kind.ROUTED])
    inbox = with_url.filter(token_digest=vault.digest(token)).first()
    if inbox is None:
        raise not_found("inbox", "Copy the URL again from the inbox's page in the admin.")
    if not inbox.active:
        # A 5xx, so that the provider keeps the mail and tries again.
        raise Refusal("unavailable", "This inbox is switched off.", hint="Post the mail again later.")
    return inbox


def post_limit(inbox: Inbox, content_type: str) -> int:
    """Return the largest body to accept. JSON may be larger than its mail, because of base64 and escapes."""
    if inbox.kind == Inbox.Kind.RESEND:
        return MIB
    return MAX_MAIL_BYTES if content_type == "message/rfc822" else MAX_POST_BYTES


def receive(
    inbox: Inbox, content_type: str, headers: Mapping[str, str], body: bytes, *, to: Sequence[str] = ()
) -> None:
    """Store the posted mail. For Resend, which posts only the mail's id, queue a fetch.

    `to` holds the values of `?to=`, with which a post to a raw inbox can name its envelope recipients.
    """
    if inbox.kind == Inbox.Kind.RESEND:
        with provider_faults():
            received = resend_inbound.parse_received(vault.read(inbox.signing_secret), headers, body)
        if received:
            pending_fetches.store(inbox, *received)
        return
    if not body or body.isspace():
        raise invalid({"body": ["The post is empty."]})
    try:
        if inbox.kind == Inbox.Kind.POSTMARK:
            post = parse_json(body)
            raw, to = payloads.from_postmark(post), [one_line(post.get("OriginalRecipient"), 1000)]
            del post  # It can be large, and the mail is about to be parsed.
        else:
            raw = _raw_mail(content_type, body)
    except payloads.BadPayload as error:
        raise invalid({error.field or "body": [str(error)]}) from None
    if len(raw) > MAX_MAIL_BYTES:
        raise too_large(f"The mail is larger than {MAX_MAIL_BYTES // MIB} MiB.", MAX_MAIL_BYTES)
    routing.receive(inbox, [Incoming(raw, envelope_to=_envelope(to))])


def _envelope(values: Sequence[str]) -> tuple[str, ...]:
    """Read the envelope recipients. Text that is no address is kept, so that To and Cc do not decide."""
    found = []
    for value in filter(None, map(str.strip, values)):
        repaired = _BARE_ADDRESS.sub(lambda match: match[1] + match[2].replace(" ", "+"), value)
        found += addresses.addresses(repaired) or [value]
    return tuple(found)


def _raw_mail(content_type: str, body: bytes) -> bytes:
    """Turn the post into a raw mail. Refuse it if any of its text would be lost."""
    if detection.is_mail(body, content_type):
        return body
    if content_type.endswith("json") or detection.is_json(body):
        return payloads.from_plain_json(parse_json(body))
    advice = "Post a whole mail, or JSON with from, to, subject and text."
    if detection.is_form(body, content_type):
        raise invalid({"body": [f"Form fields are not read. {advice}"]})
    if not detection.is_plain_text(body):
        raise invalid({"body": [f"This is not a mail: its text would be mistaken for headers. {advice}"]})
    return body  # It is stored with all its text, and flagged as having no headers.


def test_message(inbox: Inbox, sender: str, name: str = "") -> Message:
    """Put a synthetic mail into the inbox, so that its listeners fire."""
    fields = {
        "from": f'"{quote(name)}" <{sender}>',
        "to": inbox.address or sender,
        "subject": "Test message from Mailward",
        "text": f"This is a test of the inbox {inbox.name}. It was made in the admin and was never mailed.",
        "internet_message_id": make_msgid(domain="mailward.invalid"),
    }
    raw = f"Date: {formatdate()}\r\n".encode() + payloads.from_plain_json(fields)
    return ingest(inbox, [Incoming(raw, test=True)])[0]
