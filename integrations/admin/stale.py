"""Refuses a save from a page that was opened before someone else changed the row (optimistic locking).

A page carries a digest of each value that it was opened with. No version is stored, so a change is noticed
whoever made it, and columns that are not on the form, such as the time of the last poll, cause no conflict.
A post without the digests is not checked.
"""

import hashlib
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from integrations.admin.forms import SecretField
from integrations.models import ProvisionedModel

VERSION_FIELD = "_version"
OVERWRITE_FIELD = "_overwrite"
# The provider replaces a refresh token by itself, during polls.
_SELF_RENEWING = "new_oauth_refresh_token"


class VersionedForm(forms.ModelForm[Any]):
    """The form of a saved row. mailward/form.html shows its hidden version and its conflict."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # Read now, because validation writes what was typed into the instance.
        self._stored = {name: self._stored_value(name) for name in self.fields if name != _SELF_RENEWING}
        if isinstance(
            self.instance, ProvisionedModel
        ):  # A key's form has no such field, but it can be revoked.
            self._stored["active"] = self.instance.active
        digests = {name: f"{name}:{_digest(value)}" for name, value in self._stored.items()}
        self.current_version = ",".join(digests.values())
        # A form that comes back with errors keeps the version that it was opened with.
        self.opened_version = self.data.get(VERSION_FIELD) or self.current_version
        seen = (self.data.get(OVERWRITE_FIELD) or self.opened_version).split(",")
        self._changed_meanwhile = [name for name, digest in digests.items() if digest not in seen]

    def _stored_value(self, name: str) -> Any:
        field = self.fields[name]
        if isinstance(field, SecretField):
            secret = getattr(self.instance, name.removeprefix("new_"))
            return secret and (secret.pk, secret.version)
        value = self.get_initial_for_field(field, name)
        if isinstance(field, forms.ModelMultipleChoiceField) and field.queryset is not None:
            # Only the rows that this user is offered.
            offered = field.queryset.filter(pk__in=[row.pk for row in value or ()])
            return sorted(offered.values_list("pk", flat=True))
        return value

    def clean(self) -> dict[str, Any] | None:
        if self._changed_meanwhile:
            self.add_error(
                None,
                "Nothing was saved, because this changed after you opened the page. What you typed is below.",
            )
        return super().clean()

    def newer_values(self) -> list[tuple[str, str]]:
        """The label and the stored value of each field that changed after the page was opened."""
        return [
            (str(self[name].label) if name in self.fields else name.capitalize(), self._describe(name))
            for name in self._changed_meanwhile
        ]

    def _describe(self, name: str) -> str:
        field, value = self.fields.get(name), self._stored[name]
        if isinstance(field, SecretField):
            return "changed"
        if isinstance(value, bool):
            return "on" if value else "off"
        values = value if isinstance(value, list) else [value]
        labels = {str(key): label for key, label in getattr(field, "choices", ())}
        return (
            ", ".join(str(labels.get(str(one), one)) for one in values if one not in (None, "")) or "(empty)"
        )


class SwitchRowForm(forms.ModelForm[Any]):
    """One row of a list with switches. Saving the list posts every switch, touched or not."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._switches = [
            name for name, field in self.fields.items() if isinstance(field, forms.BooleanField)
        ]
        for name in self._switches:
            self.fields[name].show_hidden_initial = True

    def _differs_from_stored(self, name: str) -> bool:
        return bool(self[name].data) != bool(self[name].initial)

    def has_changed(self) -> bool:
        return any(self._differs_from_stored(name) for name in self._switches)

    def clean(self) -> dict[str, Any] | None:
        for name in self._switches:
            stored = self[name].initial
            opened_with = self.data.get(self.add_initial_prefix(name), str(stored))
            if opened_with != str(stored) and self._differs_from_stored(name):
                state = "on" if stored else "off"
                raise ValidationError(
                    f"Nothing was saved, because {self.instance} was switched {state} after you opened the "
                    f"page. Switch it {state} here too, or open the page again."
                )
        return super().clean()


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
