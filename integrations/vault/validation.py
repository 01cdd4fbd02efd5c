"""Validates the secrets given for a row, by the rules that its model declares.

Django's model validation cannot do this, because a secret's value is never a field of the row.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from integrations import vault
from integrations.models import ProvisionedModel


@dataclass
class SecretChanges:
    """What the caller must do with a row's secrets before it saves the row."""

    # The valid values to store, by the secret's name.
    to_store: dict[str, str] = field(default_factory=dict)
    # The secrets whose destination changed. What is stored for them must not be used again.
    redirected: set[str] = field(default_factory=set)

    def drop_redirected(self, row: ProvisionedModel) -> None:
        """Remove each redirected secret that is not replaced, so that it never reaches the new address."""
        for name in self.redirected - self.to_store.keys():
            setattr(row, name, None)


def clean_secrets(
    row: ProvisionedModel,
    given: Mapping[str, str],
    *,
    changed: Collection[str] = (),
    by_admin: bool = True,
    rows_by_digest: Mapping[str, ProvisionedModel] | None = None,
) -> SecretChanges:
    """Check the `given` secrets, and that none is missing. Raises ValidationError, by the secret's name.

    `row` already has its new settings, and `changed` names those that differ from the stored ones.
    An empty value keeps the stored secret. A secret that the row has no use for is ignored.
    A caller that checks many rows can pass `rows_by_digest` to save a query for each.
    """
    changes, errors = SecretChanges(), {}
    unused = row.unused_fields()
    required = row.required_secrets({name for name in row.SECRETS if given.get(name) or row.has_secret(name)})
    for name in row.SECRETS:
        moved = [one for one in row.secret_destinations(name, by_admin=by_admin) if one in changed]
        if moved:
            changes.redirected.add(name)
        if name in unused:
            continue
        if value := given.get(name):
            try:
                _check_value(row, name, value)
                _check_unique(row, name, value, rows_by_digest)
                changes.to_store[name] = value
            except ValidationError as error:
                errors[name] = error
        elif moved and row.has_secret(name) and not row.is_dropped_when_redirected(name):
            label = getattr(row._meta.get_field(moved[0]), "verbose_name", moved[0])
            errors[name] = ValidationError(
                f"Enter this again, since the {label} changed. "
                "A secret goes to a new destination only if it is given again."
            )
        elif name in required and not row.has_secret(name):
            errors[name] = ValidationError("This is required.")
    if errors:
        raise ValidationError(errors)
    return changes


def _check_value(row: ProvisionedModel, name: str, value: str) -> None:
    if not value.isprintable():
        raise ValidationError("This secret holds line breaks or other control characters. Copy it again.")
    if validator := row.SECRETS[name].validator:
        validator(value)


def _check_unique(
    row: ProvisionedModel, name: str, value: str, rows_by_digest: Mapping[str, ProvisionedModel] | None
) -> None:
    digest_field = row.SECRETS[name].digest_field
    if not digest_field:
        return
    if rows_by_digest is None:
        other = type(row)._default_manager.filter(**{digest_field: vault.digest(value)}).first()
    else:
        other = rows_by_digest.get(vault.digest(value))
    if other and other != row:
        raise ValidationError(f"{other.name!r} has the same value. Each needs one of its own.")
