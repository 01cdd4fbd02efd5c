"""Extracts the bytes of an attachment, and its text for a model to read.

`files` takes the attachment out of its mail, and `kinds` says what it is. `converter` then runs as a process
of its own, within `limits`, and calls `pdf` or `office`.
"""

from inboxes.mime.documents.files import Document, Picture, attachment_content, document_text, open_attachment
from inboxes.mime.documents.limits import ConversionInterrupted, Unreadable

__all__ = [
    "ConversionInterrupted",
    "Document",
    "Picture",
    "Unreadable",
    "attachment_content",
    "document_text",
    "open_attachment",
]
