"""The search index of the mail that agents send."""

from django.db import models

from email_tools.models.outbound import OutboundMessage


class SentWords(models.Model):
    """A sent mail's entry in the admin's search index. See email_tools.sent_index."""

    message = models.OneToOneField(OutboundMessage, models.CASCADE, primary_key=True, related_name="entry")
    # The tokens that the database indexes, each with a space before and after it.
    words = models.TextField()
    # The mail's words in their order, for phrases.
    ordered_words = models.TextField()

    def __str__(self) -> str:
        return f"Words of {self.pk}"
