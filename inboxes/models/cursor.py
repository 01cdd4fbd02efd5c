"""The polling state of an IMAP inbox."""

from django.db import models

from inboxes.models.inbox import Inbox


class Position(models.Model):
    """How far an IMAP folder has been imported."""

    # IMAP UIDs mean something only for one account, folder, server and UIDVALIDITY.
    username = models.CharField(max_length=320, blank=True)
    host = models.CharField(max_length=255, blank=True)
    validity = models.BigIntegerField(default=0)
    # The highest UID that has been stored or skipped. The next poll starts above it.
    uid = models.BigIntegerField(default=0)
    # Mail up to this UID was already there at the first poll, so it counts as backfill.
    backfill_up_to = models.BigIntegerField(default=0)
    # How much of `backfill` has been used, by the first poll and by imports. See inboxes.sync.history.
    backfill_taken = models.PositiveIntegerField(null=True)
    # The old mail that is left to import has this UID or a lower one. Null if that is not known.
    history_uid = models.BigIntegerField(null=True)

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

    class Meta:
        abstract = True

    def is_of_other_account(self, inbox: Inbox) -> bool:
        """Return whether the inbox now has another login. `ada` and `ada@example.org` are one account."""
        was, now = self.username.partition("@")[0], inbox.username.lower().partition("@")[0]
        return bool(self.username) and was != now


class Cursor(Position):
    """The position in an inbox's main folder, and which worker is using the mailbox now."""

    inbox = models.OneToOneField(Inbox, models.CASCADE, primary_key=True, related_name="+")
    # The name of the main folder when it was last read.
    folder = models.CharField(max_length=255, blank=True)
    # Held by the worker that is using the mailbox. See inboxes.sync.poll_lease.
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)
    # How many consecutive polls have failed.
    failures = models.PositiveIntegerField(default=0)

    # The rest is null while the inbox's `sync` is off. See inboxes.sync.following.
    # The start of the first poll with sync on.
    followed_since = models.DateTimeField(null=True)
    # The id of the newest mail that was stored before sync was on, until all that mail has been looked for.
    earlier_mail_up_to = models.BigIntegerField(null=True)
    # The keys of the inbox's labels at the last poll, to notice a label that is added to the list.
    label_keys = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"Cursor at {self.uid}"
