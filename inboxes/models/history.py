"""The import of a mailbox's older mail. See inboxes.sync.history."""

from django.db import models

from inboxes.models.inbox import Inbox
from integrations.models import Leased
from integrations.models.base import due_index


class HistoryImport(Leased):
    """The job that imports an inbox's older mail. How far it has come in a folder is in that `Position`."""

    inbox = models.OneToOneField(Inbox, models.CASCADE, related_name="+")
    # How many mails have been stored since `backfill` was raised, and at most how many are to come.
    imported = models.PositiveIntegerField(default=0)
    remaining = models.PositiveIntegerField(null=True)
    # How many attempts in a row have failed, and why the last one did.
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    # After a batch fails, this many mails are fetched one at a time, to find the mail that causes it.
    # That mail and its failed attempts are recorded in the next two fields.
    singly = models.PositiveIntegerField(default=0)
    stuck_uid = models.BigIntegerField(default=0)
    stuck_tries = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [due_index("history_import", "inbox")]

    def __str__(self) -> str:
        return f"History of inbox {self.inbox_id}"
