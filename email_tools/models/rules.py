"""Tool grants, suppressed addresses, and confirmed calls that wait to be committed."""

import uuid

from django.db import models

from integrations import fields
from integrations.models import Agent


class Tool(models.Model):
    """Whether a tool is switched on, and which agents may call it. Its code is in email_tools.tools."""

    name = models.CharField(max_length=64, unique=True)
    active = models.BooleanField(default=True, help_text="Off takes it from every agent.")
    agents = models.ManyToManyField(Agent, blank=True, related_name="tools")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class Suppression(models.Model):
    """An address that no agent may mail, for example after a bounce or a spam complaint."""

    address = fields.AddressField(unique=True)
    reason = models.TextField()
    mail_id = models.UUIDField(null=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.address


class Action(models.Model):
    """A tool call that `confirm_action` has checked and stored, to be committed later exactly as it is."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    # Identifies the credential that confirmed the call. Only the same one may commit it.
    caller = models.CharField(max_length=40)
    tool = models.CharField(max_length=64)
    # A hash of the arguments as they were given, before attachment URLs were replaced by their content.
    fingerprint = models.CharField(max_length=64, blank=True)
    # What the guard found when the call was confirmed, or null if it was off.
    guard = models.JSONField(null=True)
    expires_at = models.DateTimeField(db_index=True)
    # Null until the action is committed. A repeated commit returns it again.
    result = models.JSONField(null=True)
    arguments = models.JSONField()

    def __str__(self) -> str:
        return f"{self.tool} {self.id}"
