"""When a followed mailbox was last read. See email_tools.outbox.last_look."""

from django.db import models

from inboxes.models import Inbox


class MailboxLook(models.Model):
    """The poll worker writes this row, and the send worker reads it."""

    inbox = models.OneToOneField(Inbox, models.CASCADE, primary_key=True, related_name="+")
    # When the latest poll that read every folder began and ended. Null if there has been none.
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # If a poll has failed since: the time before which no reply may ask for another.
    retry_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Look at {self.started_at}"
