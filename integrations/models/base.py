"""The vault's table, and the base classes that the models of every app share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower


class Secret(models.Model):
    """One encrypted value, such as a password. Only `integrations.vault` reads and writes it."""

    # The encrypted value.
    sealed = models.BinaryField()
    # The encrypted hash of the value that the config file last gave. The stored value may be newer,
    # for example after an admin changed it, and applying the same file again must not overwrite that.
    declared = models.BinaryField(null=True)
    # Goes up by one each time the value is written.
    version = models.PositiveIntegerField(default=0)
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"Secret {self.pk}"


@dataclass(frozen=True)
class SecretRule:
    """How one secret of a model is validated. `integrations.vault.validation` applies it."""

    validator: Callable[[str], None] | None = None
    # The fields that decide where the secret is sent. Changing one requires the secret again, or
    # anyone who may edit the row could have the stored secret sent to a server of their own.
    destinations: tuple[str, ...] = ()
    # Set if requests find the row by this secret: the field with its hash. No two rows may share it.
    digest_field: str = ""


class ProvisionedModel(models.Model):
    """A named row that both the config file and the admin can create and change.

    All validation rules are on the model. The admin's forms and the config file only translate
    their input. Each sets the fields, runs Django's model validation, and then passes the secrets
    it was given to `integrations.vault.validation.clean_secrets`.
    """

    # The fields that an operator sets, apart from `name`, `active`, secrets and grants.
    # A field that `unused_fields` reads comes before the fields that it can rule out.
    SETTINGS: ClassVar[tuple[str, ...]] = ()
    SECRETS: ClassVar[dict[str, SecretRule]] = {}
    # The secret that is part of this row's webhook URL. It is generated if none is given.
    HOOK_TOKEN: ClassVar[str] = ""
    # The many-to-many relations that give this row access to something.
    GRANTS: ClassVar[tuple[str, ...]] = ()

    name = models.CharField(max_length=100)
    active = models.BooleanField(default=True)
    # The on/off settings and grants as the config file last gave them. With these, `mailward apply`
    # can tell that an admin has since taken a right away, and does not give it back.
    applied = models.JSONField(default=dict, editable=False, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        errors: dict[str, Any] = {}
        try:
            super().clean_fields(exclude)
        except ValidationError as error:
            errors = error.update_error_dict(errors)
        # Not a validator on the field, because that would need a migration in every app.
        if "name" not in (exclude or ()) and not self.name.isprintable():
            errors["name"] = "This must be text on one line."
        if errors:
            raise ValidationError(errors)

    def setting_values(self) -> dict[str, Any]:
        """Return `active` and the SETTINGS by name. Compare two results to see what changed."""
        return {name: getattr(self, name) for name in ("active", *self.SETTINGS)}

    def unused_fields(self) -> set[str]:
        """Return the settings and secrets that do not apply to this row's provider or kind."""
        return set()

    def required_secrets(self, available: set[str]) -> set[str]:
        """Return the secrets that this row needs. `available` names those stored or just given."""
        return set()

    def has_secret(self, name: str) -> bool:
        return self.serializable_value(name) is not None

    def secret_destinations(self, name: str, *, by_admin: bool) -> tuple[str, ...]:
        """Return the fields that cannot change unless this secret is given again."""
        return self.SECRETS[name].destinations

    def is_dropped_when_redirected(self, name: str) -> bool:
        """Whether a change of this secret's destinations removes it, instead of requiring it again."""
        return False

    def uses_hook_token(self) -> bool:
        return bool(self.HOOK_TOKEN) and self.HOOK_TOKEN not in self.unused_fields()


def unique_name(table: str, *within: str) -> models.UniqueConstraint:
    """Return a constraint that makes names unique regardless of case, optionally within other fields."""
    return models.UniqueConstraint(
        Lower("name"),
        *within,
        name=f"{table}_unique_name",
        violation_error_message="This name is taken.",
    )


class Leased(models.Model):
    """A row that is also a job in the database queue. See integrations.queue.leases."""

    # When a worker should next act on it. Null when there is nothing left to do.
    due_at = models.DateTimeField(null=True, editable=False)
    # A random id that the worker sets when it claims the row, and must match to record its result.
    lease = models.UUIDField(null=True, editable=False)
    attempts = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        abstract = True


def due_index(table: str, group_by: str) -> models.Index:
    """Return the index by which workers find due jobs. It leaves finished rows out, to stay small."""
    return models.Index(
        fields=[group_by, "due_at"], condition=models.Q(due_at__isnull=False), name=f"{table}_due"
    )


class Heartbeat(models.Model):
    """When a background process last reported that it is running. The health check reads it."""

    part = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.part
