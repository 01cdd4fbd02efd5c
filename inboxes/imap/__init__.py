"""Talks to an IMAP server. This package does not use the database."""

from inboxes.imap.connection import ListedFolder
from inboxes.imap.errors import FolderUnavailable, MailboxError, Throttled
from inboxes.imap.folder import Folder
from inboxes.imap.session import Login, Session, connect

__all__ = [
    "Folder",
    "FolderUnavailable",
    "ListedFolder",
    "Login",
    "MailboxError",
    "Session",
    "Throttled",
    "connect",
]
