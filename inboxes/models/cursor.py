from django.db import models

from inboxes.models.inbox import Inbox


class Cursor(models.Model):
    """How far an IMAP mailbox has been read, and who is reading it."""

    inbox = models.OneToOneField(Inbox, models.CASCADE, primary_key=True, related_name="+")
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)
    # Polls in a row that failed.
    failures = models.PositiveIntegerField(default=0)

    # What the numbers below belong to.
    username = models.CharField(max_length=320, blank=True)
    folder = models.CharField(max_length=255, blank=True)
    host = models.CharField(max_length=255, blank=True)
    validity = models.BigIntegerField(default=0)
    uid = models.BigIntegerField(default=0)
    backfill_up_to = models.BigIntegerField(default=0)
    # Where fetching last failed: see inboxes.sync.batches.
    singly_up_to = models.BigIntegerField(default=0)
    stuck_uid = models.BigIntegerField(default=0)
    stuck_tries = models.PositiveIntegerField(default=0)

    # What the first poll left behind, for when the folder is numbered anew: see inboxes.sync.uidvalidity.
    started_at = models.DateTimeField(null=True)
    history = models.BinaryField(default=bytes)
    history_complete = models.BooleanField(default=True)
    renumbered_up_to = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"Cursor at {self.uid}"
