"""The queue of deletions and erasures. See email_tools.erasure."""

from django.db import models
from django.utils import timezone

from integrations import fields
from integrations.models import Leased, Secret


class Erasure(Leased):
    """The job that removes all that belongs to one thing. The row is deleted when it is done."""

    class Kind(models.TextChoices):
        AGENT = "agent"
        INBOX = "inbox"
        INTEGRATION = "integration"
        PERSON = "person"
        # Follows the others on SQLite, and clears what they leave in its files.
        DATABASE = "database"

    kind = models.CharField(max_length=20, choices=Kind)
    created_at = models.DateTimeField(default=timezone.now)
    # The primary key of the agent, inbox or integration.
    target_id = models.BigIntegerField(default=0)
    # The [kind, name] under which the log has the settings of each row that is deleted.
    names = models.JSONField(default=list)
    # The person's address, and the newest received mail at the time. Later mail stays.
    address: Secret | None = fields.secret_pointer()
    last_message_id = models.BigIntegerField(default=0)
    # The step to go on with, and the primary key of the last row that it has dealt with.
    step = models.CharField(max_length=100, blank=True)
    position = models.CharField(max_length=100, blank=True)

    def __str__(self) -> str:
        return f"Erasure {self.pk} ({self.kind})"
