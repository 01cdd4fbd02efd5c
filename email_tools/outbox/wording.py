"""Writes the subject and the quoted text of a reply or a forward, as a mail client would."""

import re
from email.utils import format_datetime
from html import escape

from email_tools.models import OutboundMessage
from email_tools.threads import conversation
from email_tools.threads.conversation import Mail
from inboxes.models import Content, Message
from integrations.lib.text import one_line

MAX_SUBJECT = 200
# A reply quotes at most this many characters. A forward has the whole text.
MAX_QUOTE = 50_000

# "Re:", "RE :" or "Re[2]:", any number of times.
_REPLY_PREFIXES = re.compile(r"^(?:re ?(?:\[\d+\])? ?[:：] ?)+", re.IGNORECASE)
_END_OF_BODY = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)


def reply_subject(subject: str) -> str:
    bare = _REPLY_PREFIXES.sub("", one_line(subject, 10 * MAX_SUBJECT))
    return f"Re: {bare}"[:MAX_SUBJECT].rstrip()


def forward_subject(subject: str) -> str:
    return f"Fwd: {one_line(subject, MAX_SUBJECT)}"[:MAX_SUBJECT].rstrip()


def text_of(mail: Mail) -> str:
    """Load a mail's whole text. For received HTML, that is what a person would see of it."""
    rows = Content.objects if isinstance(mail, Message) else OutboundMessage.objects
    return rows.filter(pk=mail.pk).values_list("text", flat=True).first() or ""


def with_quote(text: str, html: str, original: Mail) -> tuple[str, str]:
    """Return a reply's text and HTML, with the original's text quoted below. Empty HTML stays empty.

    The original's own HTML is never used, because it would send a stranger's markup out under our name.
    """
    attribution = f"On {_date(original)}, {_sender(original)} wrote:"
    quoted = text_of(original).strip("\r\n")
    if len(quoted) > MAX_QUOTE:
        quoted = quoted[:MAX_QUOTE] + "\n[...]"
    lines = quoted.splitlines()
    text = "\n".join([text.rstrip(), "", attribution, *(f"> {line}".rstrip() for line in lines), ""])
    if html:
        escaped = "<br>\n".join(escape(line) for line in lines)
        block = f'\n<p>{escape(attribution)}</p>\n<blockquote type="cite">{escaped}</blockquote>\n'
        closing_tag = _END_OF_BODY.search(html)
        end = closing_tag.start() if closing_tag else len(html)
        html = html[:end] + block + html[end:]
    return text, html


def forward_text(note: str, original: Mail, text: str) -> str:
    """Return the note, and below it the original's sender, date, subject and `text`."""
    lines = [
        "---------- Forwarded message ----------",
        f"From: {_sender(original)}",
        f"Date: {_date(original)}",
        f"Subject: {one_line(original.subject, 1000)}",
        "",
        text,
    ]
    return "\n".join([note.rstrip(), "", *lines] if note else lines)


def _sender(mail: Mail) -> str:
    if isinstance(mail, Message) and (name := one_line(mail.from_name, 200)):
        return f"{name} <{mail.from_address}>" if mail.from_address else name
    return mail.from_address or "an unknown sender"


def _date(mail: Mail) -> str:
    return format_datetime(conversation.date_of(mail))
