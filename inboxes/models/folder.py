"""The folders of an IMAP mailbox, and where on the server each stored mail is."""

from django.db import models
from django.utils import timezone

from inboxes.models.cursor import Position
from inboxes.models.inbox import Inbox
from inboxes.models.message import Message


class Folder(Position):
    """A folder that Mailward reads or writes. Polls keep these rows up to date.

    The main folder's position is in the inbox's Cursor. Drafts and the archive are not imported.
    """

    class Role(models.TextChoices):
        MAIN = "main"
        EXTRA = "extra"
        SENT = "sent"
        DRAFTS = "drafts"
        ARCHIVE = "archive"

    # The folders that received mail is read from.
    READ_ROLES = (Role.MAIN, Role.EXTRA)

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="folders")
    name = models.CharField(max_length=255)
    role = models.CharField(max_length=10, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)
    # True for an extra folder that the server does not have.
    missing = models.BooleanField(default=False)

    # The folder's UIDVALIDITY, size, UIDNEXT and HIGHESTMODSEQ when its Locations were last compared with
    # the server. See inboxes.sync.comparing.
    compared_validity = models.BigIntegerField(null=True)
    compared_count = models.BigIntegerField(default=0)
    compared_next_uid = models.BigIntegerField(default=0)
    compared_modseq = models.BigIntegerField(default=0)
    # Set while much of the mail from before a renumbering is missing, and may yet come back.
    renumbered_at = models.DateTimeField(null=True)
    # Mail up to this UID may be stored and have no Location yet. Null before the folder is first followed.
    # See inboxes.sync.locating.
    unlocated_up_to = models.BigIntegerField(null=True)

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
    # If Mailward moved the mail to the archive: the folder that it came from, and goes back to.
    archived_from = models.CharField(max_length=255, null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["folder", "validity", "uid"], name="location_once")]

    def __str__(self) -> str:
        return f"UID {self.uid}"
