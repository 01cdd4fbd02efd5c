"""The credential of the management API."""

from django.db import models

from integrations import fields
from integrations.models.base import ProvisionedModel, SecretRule, unique_name


class ManagementKey(ProvisionedModel):
    """Lets a program do what an admin does. It calls no tool. Switching `active` off revokes it."""

    SETTINGS = ("read_only",)
    SECRETS = {"key": SecretRule(fields.validate_key, digest_field="digest")}

    # The hash of the key. The key itself is never stored.
    digest = models.CharField(max_length=64, unique=True, editable=False)
    read_only = models.BooleanField(
        default=False, help_text="It changes nothing, but can read settings, the log and mail that waits."
    )

    class Meta:
        constraints = [unique_name("managementkey")]

    def required_secrets(self, available: set[str]) -> set[str]:
        return {"key"}

    def has_secret(self, name: str) -> bool:
        return bool(self.digest)

    @property
    def actor(self) -> str:
        """Who the activity log says acted. The prefix tells the key from a user of the same name."""
        return f"management key {self.name}"
