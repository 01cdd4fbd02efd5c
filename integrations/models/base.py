"""The vault's table, and what the models of every app share."""

from typing import ClassVar

from django.db import models
from django.db.models.functions import Lower


class Secret(models.Model):
    sealed = models.BinaryField()
    # The sealed digest of the value that the config file last gave, which `sealed` may have moved on from.
    declared = models.BinaryField(null=True)
    version = models.PositiveIntegerField(default=0)
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"Secret {self.pk}"


class ProvisionedModel(models.Model):
    """A row that the config file can declare by name, and the admin can change."""

    # For each secret, the fields that say where it is sent. Changing one needs the secret entered again.
    SECRET_DESTINATIONS: ClassVar[dict[str, tuple[str, ...]]] = {}

    name = models.CharField(max_length=100)
    active = models.BooleanField(default=True)
    # The switches and grants as the file last gave them, so that `apply` undoes no admin's "off".
    applied = models.JSONField(default=dict, editable=False, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


def unique_name(table: str, *within: str) -> models.UniqueConstraint:
    return models.UniqueConstraint(
        Lower("name"),
        *within,
        name=f"{table}_unique_name",
        violation_error_message="This name is taken.",
    )


class Leased(models.Model):
    """A row that a worker must act on at `due_at`. See integrations.queue.leases."""

    due_at = models.DateTimeField(null=True, editable=False)
    lease = models.UUIDField(null=True, editable=False)
    attempts = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        abstract = True


def due_index(table: str, lane: str) -> models.Index:
    return models.Index(
        fields=[lane, "due_at"], condition=models.Q(due_at__isnull=False), name=f"{table}_due"
    )


class Heartbeat(models.Model):
    part = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.part
