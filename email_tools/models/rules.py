"""What agents may call, whom nobody may mail, and calls that wait to be committed."""

import uuid

from django.db import models

from integrations import fields
from integrations.models import Agent


class Tool(models.Model):
    """The switch and the grants of one tool. The tool itself is in email_tools.tools.registry."""

    name = models.CharField(max_length=64, unique=True)
    active = models.BooleanField(default=True, help_text="Off takes it from every agent.")
    agents = models.ManyToManyField(Agent, blank=True, related_name="tools")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class Suppression(models.Model):
    address = fields.AddressField(unique=True)
    reason = models.TextField()
    mail_id = models.UUIDField(null=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.address


class Action(models.Model):
    """A call that `confirm_action` has checked and frozen."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    caller = models.CharField(max_length=40)
    tool = models.CharField(max_length=64)
    # Of the arguments as they were given, before files were fetched into them.
    fingerprint = models.CharField(max_length=64, blank=True)
    expires_at = models.DateTimeField(db_index=True)
    result = models.JSONField(null=True)
    arguments = models.JSONField()

    def __str__(self) -> str:
        return f"{self.tool} {self.id}"
