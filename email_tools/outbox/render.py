"""Builds the `OutgoingEmail` for a provider from a stored mail.

The result depends only on what is stored, because a retry under an idempotency key must be identical.
"""

from email_tools.models import OutboundMessage
from email_tools.outbox import headers
from email_tools.outbox.attachments import Given
from integrations.providers import File, OutgoingEmail, rfc5322


def attachments_of(message: OutboundMessage) -> list[Given]:
    """Return all of the mail's attachments. One that is not fetched yet has a `path` and no content."""
    if not message.file_bytes and not message.awaits_files:
        return []  # Most mail has none, and this saves a query.
    return [
        Given(file.filename, file.content_type, file.content_id, bytes(file.content), file.pending_url or "")
        for file in message.files.order_by("pk")
    ]


def files_of(message: OutboundMessage) -> list[File]:
    """Return the attachments whose content is stored."""
    return [given.file for given in attachments_of(message) if not given.path]


def build_email(message: OutboundMessage, files: list[File]) -> OutgoingEmail:
    return OutgoingEmail(
        id=str(message.uid),
        from_address=message.from_address,
        to=message.to_addresses,
        cc=message.cc,
        bcc=message.bcc,
        reply_to=message.reply_to,
        subject=message.subject,
        text=message.text,
        html=message.html,
        headers=headers.for_sending(message),
        files=files,
        date=message.left_at or message.scheduled_at or message.created_at,
    )


def render_bytes(message: OutboundMessage, *, with_bcc: bool = False) -> bytes:
    """Return the raw mail. For a mail sent by SMTP, these are the very bytes that were submitted.

    Only a draft needs `with_bcc`. An attachment that is not fetched yet is left out.
    """
    return rfc5322.render(build_email(message, files_of(message)), with_bcc=with_bcc)
