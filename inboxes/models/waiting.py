"""How many calls are waiting for mail. See inboxes.waiting.counts."""

from django.db import models


class WaiterCount(models.Model):
    """The number of waiting calls in one web process."""

    # A random id that the process chose when it started.
    process = models.UUIDField(primary_key=True)
    count = models.PositiveIntegerField()
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.count} waiting"
