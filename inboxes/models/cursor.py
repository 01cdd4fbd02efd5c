"""The polling state of an IMAP inbox."""

from django.db import models

from inboxes.models.inbox import Inbox


class Cursor(models.Model):
    """How far an IMAP folder has been imported, and which worker is polling it now."""

    inbox = models.OneToOneField(Inbox, models.CASCADE, primary_key=True, related_name="+")
    # Held by the worker that is polling. See inboxes.sync.poll_lease.
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)
    # How many consecutive polls have failed.
    failures = models.PositiveIntegerField(default=0)

    # IMAP UIDs mean something only for one account, folder, server and UIDVALIDITY.
    username = models.CharField(max_length=320, blank=True)
    folder = models.CharField(max_length=255, blank=True)
    host = models.CharField(max_length=255, blank=True)
    validity = models.BigIntegerField(default=0)
    # The highest UID that has been stored or skipped. The next poll starts above it.
    uid = models.BigIntegerField(default=0)
    # Mail up to this UID was already there at the first poll, so it counts as backfill.
    backfill_up_to = models.BigIntegerField(default=0)

    # After a batch fails, mail up to this UID is fetched one at a time, to find the mail that causes it.
    # That mail and its failed attempts are recorded in the next two fields. See inboxes.sync.batches.
    singly_up_to = models.BigIntegerField(default=0)
    stuck_uid = models.BigIntegerField(default=0)
    stuck_tries = models.PositiveIntegerField(default=0)

    # The rest tells old mail from new after the server changes UIDVALIDITY and renumbers the folder.
    # See inboxes.sync.uidvalidity. `started_at` is the time of the first poll.
    started_at = models.DateTimeField(null=True)
    # Short hashes of the mail that the first poll did not import, and whether they cover all of it.
    history = models.BinaryField(default=bytes)
    history_complete = models.BooleanField(default=True)
    # The folder's highest UID when it was last renumbered. Null if it never was.
    renumbered_up_to = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"Cursor at {self.uid}"
