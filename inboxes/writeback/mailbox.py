"""What a write-back job works with: a mailbox that is logged in to, and whose lease this worker holds."""

from typing import Any

from django.db import transaction

from inboxes.imap import writing
from inboxes.imap.connection import Connection
from inboxes.imap.writing import WritableFolder
from inboxes.models import Cursor, Folder, Inbox, MailboxJob
from inboxes.sync import poll_lease
from integrations.lib.db import release


class JobWithdrawn(Exception):
    """The job was dropped while it ran, or another worker has taken it over."""


class Mailbox:
    def __init__(self, inbox: Inbox, cursor: Cursor, connection: Connection) -> None:
        self.inbox, self.connection = inbox, connection
        self._cursor = cursor
        self.is_gmail = writing.is_gmail(connection)
        self.folders = list(Folder.objects.filter(inbox=inbox).order_by("pk"))

    def folder(self, role: str) -> Folder | None:
        return next((folder for folder in self.folders if folder.role == role), None)

    def open(self, name: str, *, readonly: bool = False) -> WritableFolder:
        """Select a folder, which closes the one that was open."""
        release()
        return WritableFolder(self.connection, name, readonly=readonly)

    def check_lease(self) -> None:
        """Raise LeaseLost if a poll has taken over. In a transaction, none can do so until it commits."""
        poll_lease.update_cursor(self._cursor, lease=self._cursor.lease)

    def save_progress(self, job: MailboxJob, **values: Any) -> None:
        """Commit what the next attempt must know if this one is cut off. None removes a value."""
        progress = {name: value for name, value in (job.progress | values).items() if value is not None}
        with transaction.atomic():
            self.check_lease()
            if not MailboxJob.objects.filter(pk=job.pk, lease=job.lease).update(progress=progress):
                raise JobWithdrawn
        job.progress = progress
        release()
