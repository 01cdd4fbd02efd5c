"""Reads an IMAP folder and changes nothing in it. No database here."""

from inboxes.imap.errors import MailboxError, Throttled
from inboxes.imap.folder import Folder
from inboxes.imap.session import Login, open_folder

__all__ = ["Folder", "Login", "MailboxError", "Throttled", "open_folder"]
