"""The folders of an IMAP mailbox, and where on the server each stored mail is."""

from django.db import models

from inboxes.models.inbox import Inbox
from inboxes.models.message import Message


class Folder(models.Model):
    """A folder that Mailward reads or writes. Polls keep these rows up to date."""

    class Role(models.TextChoices):
        MAIN = "main"
        EXTRA = "extra"
        SENT = "sent"
        DRAFTS = "drafts"
        ARCHIVE = "archive"

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="folders")
    name = models.CharField(max_length=255)
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["inbox", "name"], name="folder_once")]

    def __str__(self) -> str:
        return self.name


class Location(models.Model):
    """One place on the server that has a stored mail. Change it only while holding the mailbox's lease."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="locations")
    folder = models.ForeignKey(Folder, models.CASCADE, db_index=False, related_name="locations")
    # The UID means something only while the folder still has this UIDVALIDITY.
    validity = models.BigIntegerField()
    uid = models.BigIntegerField()
    # The flags, keywords and Gmail labels that the server had when we last looked or wrote, sorted.
    flags = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["folder", "validity", "uid"], name="location_once")]

    def __str__(self) -> str:
        return f"UID {self.uid}"
