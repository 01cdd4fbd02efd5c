"""What the guard remembers of the mail that a key or a run has been shown."""

import uuid

from django.db import models
from django.utils import timezone

from integrations.models import Agent, ApiKey, Run


class Audience(models.Model):
    """The addresses that were on every mail that one credential has been shown.

    Change it only through email_tools.policy.guard.audiences.
    """

    agent = models.ForeignKey(Agent, models.CASCADE, db_index=False, related_name="audiences")
    # The credential's `Caller.identity`.
    caller = models.CharField(max_length=40)
    # The key or the run that it belongs to. `mailward call` has neither.
    key = models.ForeignKey(ApiKey, models.CASCADE, null=True, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    # Null means everyone: nothing has been shown yet.
    addresses = models.JSONField(null=True)
    # The primary keys of the latest mail that was shown, oldest first, as Message and as OutboundMessage.
    read_received = models.JSONField(default=list)
    read_sent = models.JSONField(default=list)
    # Changes with each reset. A mail that was written with the same value is the credential's own.
    reset_id = models.UUIDField(default=uuid.uuid4)
    last_call_at = models.DateTimeField(default=timezone.now)
    # Goes up with each change, so that of two parallel calls neither overwrites the other's.
    version = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "caller"], name="audience_once")]

    def __str__(self) -> str:
        return f"Audience of {self.caller}"

    @property
    def has_read(self) -> bool:
        return self.addresses is not None

    def includes(self, address: str) -> bool:
        return self.addresses is None or address in self.addresses
