"""Extracts the bytes of an attachment, and its text for a model to read."""

from inboxes.mime.documents.files import Unreadable, attachment_content, attachment_text

__all__ = ["Unreadable", "attachment_content", "attachment_text"]
