"""The record that keeps a mail from being routed twice."""

from django.db import models

from inboxes.models.inbox import Inbox


class RoutedDelivery(models.Model):
    """A mail that has arrived at an inbox which routes its mail. See inboxes.routing.

    It holds only hashes, and outlives both the mail and the routed inboxes that got it.
    """

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="+")
    identity = models.CharField(max_length=64)
    # One mail may arrive several times, once for each of its envelope recipients.
    recipients_digest = models.CharField(max_length=64)

    class Meta:
        verbose_name_plural = "routed deliveries"
        constraints = [
            models.UniqueConstraint(fields=["inbox", "identity", "recipients_digest"], name="routed_once")
        ]

    def __str__(self) -> str:
        return self.identity
