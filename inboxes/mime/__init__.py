"""Reads mail as a mail client shows it. Pure functions: no database and no network."""

from inboxes.mime.dkim_signatures import signed_by_sender
from inboxes.mime.documents.files import Unreadable, attachment_content, attachment_text
from inboxes.mime.mail import Attachment, ParsedMail, html_body, legacy_identity, parse, parse_headers
from inboxes.mime.replies.quotes import new_text

__all__ = [
    "Attachment",
    "ParsedMail",
    "Unreadable",
    "attachment_content",
    "attachment_text",
    "html_body",
    "legacy_identity",
    "new_text",
    "parse",
    "parse_headers",
    "signed_by_sender",
]
