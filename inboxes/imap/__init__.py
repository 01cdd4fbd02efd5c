"""Reads an IMAP folder and changes nothing in it. No database here."""

from inboxes.imap.folder import Folder
from inboxes.imap.session import Login, MailboxError, open_folder

__all__ = ["Folder", "Login", "MailboxError", "open_folder"]
