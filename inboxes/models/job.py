"""The queue of changes that Mailward makes in a mailbox. See inboxes.writeback."""

from django.db import models
from django.utils import timezone

from inboxes.models.inbox import Inbox
from inboxes.models.message import Message
from integrations.models import Leased
from integrations.models.base import due_index


class MailboxJob(Leased):
    """One change to make in a mailbox. The row is deleted when it is done, and never holds a mail's text.

    A job whose `due_at` is null has been given up, and waits for a person to retry it.
    """

    inbox = models.ForeignKey(Inbox, models.CASCADE, related_name="jobs")
    # Selects the function that does the work. See inboxes.writeback.jobs.handler.
    kind = models.CharField(max_length=30)
    # The login and host for which the job was queued. It never runs against another account.
    account = models.TextField()
    # Jobs with the same key run in the order in which they were queued. It is a thread's or a mail's uid.
    order_key = models.UUIDField()
    # What the job is about: a stored mail of the mailbox, or the uid of a mail that an agent wrote.
    message = models.ForeignKey(Message, models.CASCADE, null=True, related_name="+")
    mail_uid = models.UUIDField(null=True)
    arguments = models.JSONField(default=dict)
    # What earlier attempts have begun, so that the next one can find out how far they got.
    progress = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    last_error = models.TextField(blank=True)
    # When the last attempt failed, if the whole mailbox was unavailable. Its other jobs then wait too.
    unavailable_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            due_index("mailbox_job", "inbox"),
            models.Index(fields=["order_key", "id"], name="mailbox_job_order"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"
