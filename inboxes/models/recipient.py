"""The recipients of the mail that people sent from a mailbox."""

from django.db import models

from inboxes.models.message import Message


class Recipient(models.Model):
    """A To or Cc address of a person's mail. A subscriber reads the mail only if one is theirs."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="+")
    # Normalised for comparing with other addresses.
    address = models.CharField(max_length=320)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["address", "message"], name="recipient_once")]

    def __str__(self) -> str:
        return self.address
