"""Reads an IMAP folder without changing it. This package does not use the database."""

from inboxes.imap.errors import MailboxError, Throttled
from inboxes.imap.folder import Folder
from inboxes.imap.session import Login, open_folder

__all__ = ["Folder", "Login", "MailboxError", "Throttled", "open_folder"]
