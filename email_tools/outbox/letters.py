"""A stored mail as a provider is given it. It depends on the row alone, so every attempt is the same."""

from email_tools import headers
from email_tools.models import OutboundMessage
from integrations.providers import File, Letter


def files_of(message: OutboundMessage) -> list[File]:
    stored = message.files.order_by("pk") if message.file_bytes else ()
    return [File(file.filename, file.content_type, file.content_id, bytes(file.content)) for file in stored]


def letter_of(message: OutboundMessage, files: list[File]) -> Letter:
    return Letter(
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
