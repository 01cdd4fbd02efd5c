"""The sandbox's delivery: mail for an inbox's address goes to that inbox, and the rest nowhere."""

from contextlib import suppress
from email.message import EmailMessage
from email.policy import SMTPUTF8
from typing import Any

from email_tools.models import OutboundMessage
from inboxes.ingest import Incoming, ingest
from inboxes.models import Inbox
from integrations.models import Integration
from integrations.providers import OutgoingEmail


def in_use(integration: Integration) -> bool:
    return integration.provider == Integration.Provider.SANDBOX


def hand_over(message: OutboundMessage, letter: OutgoingEmail) -> None:
    """A second hand-over of the same mail is a duplicate to the inbox."""
    if inboxes := list(Inbox.objects.filter(address__in=message.recipients, active=True)):
        raw = render(message, letter)
        for inbox in inboxes:
            ingest(inbox, [Incoming(raw)])


def render(message: OutboundMessage, letter: OutgoingEmail) -> bytes:
    """The mail as a recipient would get it, so without Bcc."""
    mail = EmailMessage(SMTPUTF8.clone(max_line_length=998))
    mail.set_content(letter.text)
    if letter.html:
        mail.add_alternative(letter.html, subtype="html")
    for file in letter.files:
        main, _, sub = file.content_type.partition(";")[0].partition("/")
        if main in ("message", "multipart"):  # These cannot be sent as base64.
            main, sub = "application", "octet-stream"
        inline: dict[str, Any] = (
            {"cid": f"<{file.content_id}>", "disposition": "inline"} if file.content_id else {}
        )
        mail.add_attachment(file.content, maintype=main, subtype=sub, filename=file.filename, **inline)
    usual = {
        "From": letter.from_address,
        "To": letter.to,
        "Cc": ", ".join(letter.cc),
        "Reply-To": letter.reply_to,
        "Subject": letter.subject,
        "Date": message.scheduled_at or message.created_at,
    }
    for name, value in {**usual, **letter.headers}.items():
        # The library fails in many ways on a malformed value. And only a real server vouches for a sender.
        with suppress(Exception):
            if value and name.lower() != "authentication-results":
                mail[name] = value
    return mail.as_bytes()
