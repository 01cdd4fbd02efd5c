"""A stored mail as a provider is given it. It depends on the row alone, so every attempt is the same."""

from email_tools.models import OutboundMessage
from email_tools.outbox import headers
from email_tools.outbox.attachments import Given
from integrations.providers import File, OutgoingEmail


def attachments_of(message: OutboundMessage) -> list[Given]:
    """All of its attachments. One that is not fetched yet has a `path` and no content."""
    stored = message.files.order_by("pk") if message.file_bytes or message.awaits_files else ()
    return [
        Given(file.filename, file.content_type, file.content_id, bytes(file.content), file.pending_url or "")
        for file in stored
    ]


def files_of(message: OutboundMessage) -> list[File]:
    """The attachments whose content is here."""
    return [given.file for given in attachments_of(message) if not given.path]


def build_email(message: OutboundMessage, files: list[File]) -> OutgoingEmail:
    return OutgoingEmail(
        id=str(message.uid),
        from_address=message.from_address,
        to=message.to,
        cc=message.cc,
        bcc=message.bcc,
        reply_to=message.reply_to,
        subject=message.subject,
        text=message.text,
        html=message.html,
        headers=headers.for_sending(message),
        files=files,
    )
