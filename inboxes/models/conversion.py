"""The stored text of attachments. See inboxes.conversions."""

from django.db import models

from inboxes.models.message import Message


class Conversion(models.Model):
    """An attachment's text, or the reason why it has none.

    This is a cache. A migration can delete the rows to have all files read by a better converter.
    """

    message = models.ForeignKey(Message, models.CASCADE, db_index=False, related_name="+")
    # The file's index in the message's `attachments`.
    position = models.PositiveIntegerField()
    # Set while a process converts the file. If that process dies, another takes over at this time.
    leased_until = models.DateTimeField(null=True)
    refusal = models.TextField(blank=True)
    text = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["message", "position"], name="conversion_once")]

    def __str__(self) -> str:
        return f"Attachment {self.position} of {self.message_id}"


class ConversionCount(models.Model):
    """How many conversions have ended with one outcome, for `/metrics`."""

    class Outcome(models.TextChoices):
        CONVERTED = "converted"
        UNREADABLE = "unreadable"
        INTERRUPTED = "interrupted"

    outcome = models.CharField(max_length=20, choices=Outcome, primary_key=True)
    total = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.total} {self.outcome}"
