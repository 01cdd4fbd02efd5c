"""Opens the folder in which to look for a draft."""

import imaplib

from inboxes.imap.connection import Connection
from inboxes.imap.writing import WritableFolder
from inboxes.models import Folder, Inbox


def open_folder(inbox: Inbox, connection: Connection, name: str, *, readonly: bool) -> WritableFolder | None:
    """Open the folder in which a draft was last seen or, if that is gone, the mailbox's Drafts folder.

    The two differ after Drafts was renamed, or `drafts_folder` was changed. Return None if neither opens.
    """
    current = Folder.objects.filter(inbox=inbox, role=Folder.Role.DRAFTS).values_list("name", flat=True)
    for candidate in dict.fromkeys([name, *current]):
        try:
            return WritableFolder(connection, candidate, readonly=readonly)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:
            continue
    return None
