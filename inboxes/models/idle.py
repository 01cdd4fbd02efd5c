"""The state of a mailbox's IDLE connection."""

from django.db import models
from django.utils import timezone

from inboxes.models.inbox import Inbox


class IdleConnection(models.Model):
    """Which worker holds a mailbox's IDLE connection, or when one should next try to open it."""

    class State(models.TextChoices):
        CLOSED = "closed"
        CONNECTING = "connecting"
        CONNECTED = "connected"
        # The last attempt failed, or the connection broke.
        FAILED = "failed"
        # The server refused the login.
        REFUSED = "refused"
        # The server has no IDLE.
        UNSUPPORTED = "unsupported"

    inbox = models.OneToOneField(Inbox, models.CASCADE, primary_key=True, related_name="idle_connection")
    # The worker that has the lease. See inboxes.idle.leases.
    holder = models.UUIDField(null=True)
    # Any worker may open the connection from this time on. It is the end of the lease, or of a backoff.
    due_at = models.DateTimeField(default=timezone.now)
    # A hash of the settings that the last attempt used. A backoff applies only while they are the same.
    settings_digest = models.CharField(max_length=64, blank=True)

    state = models.CharField(max_length=20, choices=State, default=State.CLOSED)
    # When the state began.
    since = models.DateTimeField(default=timezone.now)
    # How many attempts in a row have failed, and why the last one did.
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"IDLE connection, {self.state}"
