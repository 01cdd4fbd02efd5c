"""What Mailward knows about a draft in a mailbox's Drafts folder. See email_tools.drafts."""

from django.db import models

from email_tools.models.outbound import OutboundMessage
from inboxes.models import Inbox


class FolderDraft(models.Model):
    """Where an agent's draft is on the server. Change it only while holding the mailbox's lease.

    The mail's own `status` is what callers see. The two differ after a cancellation, for example: the mail is
    `cancelled` at once, and the draft stays in the folder until a job has removed it.
    """

    class State(models.TextChoices):
        # It is certainly not on the server yet.
        NEW = "new"
        # An APPEND has begun, and its result is not known.
        APPENDING = "appending"
        # The folder has it as the agent wrote it.
        STORED = "stored"
        # A person has saved a version of their own in its place.
        EDITED = "edited"
        # It has left the folder, and the next look at Sent decides between the two states below.
        LEFT = "left"
        DELETED = "deleted"
        SENT = "sent"
        # It was cancelled, and Mailward has begun to delete it.
        REMOVING = "removing"
        # Mailward has taken it out of the folder, or was stopped from putting it there.
        REMOVED = "removed"

    message = models.OneToOneField(OutboundMessage, models.CASCADE, primary_key=True, related_name="+")
    # Null once the inbox has been deleted.
    inbox = models.ForeignKey(Inbox, models.SET_NULL, null=True, db_index=False, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.NEW)
    # The place of its latest version. While it is being appended, `uid` is the folder's UIDNEXT from before.
    folder = models.CharField(max_length=255, blank=True)
    validity = models.BigIntegerField(null=True)
    uid = models.BigIntegerField(null=True)
    # The Message-ID of its latest version. Many mail programs make a new one whenever they save.
    version_id = models.TextField()
    # A hash of the bytes that were appended. Without a UID, only this tells them from a person's version.
    digest = models.CharField(max_length=64, blank=True)
    # The uid of a person's mail in Sent that counts as this draft once it has left the folder.
    sent_mail = models.UUIDField(null=True)

    class Meta:
        indexes = [models.Index(fields=["inbox", "state"], name="folder_draft_state")]

    def __str__(self) -> str:
        return self.version_id
