"""Forms for the rows that the config file can also declare. Both follow the same table."""

from typing import Any, ClassVar

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from unfold import widgets

from config.provisioning.tables import Table
from integrations import vault

_NEW = "new_"


class SecretField(forms.CharField):
    """Write-only. On a form it is called `new_` and the secret's name."""

    def __init__(self, label: str, help_text: str = "", *, strip: bool = True) -> None:
        # Browsers would fill in the admin's own password.
        widget = widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"})
        super().__init__(label=label, help_text=help_text, required=False, strip=strip, widget=widget)


class ListField(forms.CharField):
    """One entry a line. The model's field reads whatever was pasted."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=widgets.UnfoldAdminTextareaWidget({"rows": 3}), **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [text] if (text := super().clean(value)) else []


def checkboxes(queryset: Any, **options: Any) -> forms.ModelMultipleChoiceField[Any]:
    widget = widgets.UnfoldAdminCheckboxSelectMultipleWidget
    return forms.ModelMultipleChoiceField(queryset, required=False, widget=widget, **options)


class ProvisionedForm(forms.ModelForm[Any]):
    table: ClassVar[Table]
    request: HttpRequest
    # For each field that is not always needed: when the page shows it, as `other=this|that&...`.
    shown_when: ClassVar[dict[str, str]] = {}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.before = self.settings() if self.instance.pk else {}
        # Secrets that were entered, and those that must not follow to a new address.
        self.typed: dict[str, str] = {}
        self._dropped: list[str] = []
        for name, field in self.fields.items():
            if name in self.shown_when:
                field.widget.attrs["data-when"] = self.shown_when[name]
            if isinstance(field, SecretField) and getattr(self.instance, name.removeprefix(_NEW)):
                field.widget.attrs["placeholder"] = "Stored. Leave it empty to keep it."
            if isinstance(field, SecretField) and self.data.get(name):
                field.widget.attrs["placeholder"] = "Not saved yet. Enter it again: it is never sent back."
            if name in self.table.grants and self.instance.pk:
                self.initial[name] = list(getattr(self.instance, name).all())

    def settings(self) -> dict[str, Any]:
        return {"name": self.instance.name, **self.table.settings(self.instance)}

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        for name, check in self.table.secrets.items():
            try:
                if _NEW + name in self.fields:
                    self._clean_secret(name, check)
            except ValidationError as error:
                self.add_error(_NEW + name, error)

    def _clean_secret(self, name: str, check: Any) -> None:
        row, value = self.instance, self.cleaned_data.get(_NEW + name)
        destinations = self.destinations_of(name)
        moved = [field for field in destinations if self.before and self.before[field] != getattr(row, field)]
        if f"{name}_env" in self.table.unused(row):
            self._dropped += [name] if moved else []
        elif value:
            check(value)
            self.typed[name] = value
        elif moved and getattr(row, name):
            raise ValidationError(
                f"Enter this again, since the {row._meta.get_field(moved[0]).verbose_name} changed."
            )
        elif name in self.table.needed(row) and getattr(row, name) is None and not self.stands_in_for(name):
            raise ValidationError("This is required.")

    def destinations_of(self, name: str) -> tuple[str, ...]:
        """The fields that cannot change unless this secret is entered again."""
        return tuple(self.instance.SECRET_DESTINATIONS.get(name, ()))

    def stands_in_for(self, name: str) -> bool:
        """Whether something else that was typed makes this secret needless."""
        return False

    def store_secrets(self) -> None:
        for name in self._dropped:
            setattr(self.instance, name, None)
        for name, value in self.typed.items():
            vault.write(self.instance, name, value)
        if self.table.hook_token and f"{self.table.hook_token}_env" not in self.table.unused(self.instance):
            vault.ensure_hook_token(self.instance, self.table.hook_token)

    def store_grants(self) -> None:
        for name in self.table.grants:
            getattr(self.instance, name).set(self.cleaned_data[name])

    def changes(self) -> dict[str, Any]:
        """For the record, once it is saved."""
        found = {name: value for name, value in self.settings().items() if self.before.get(name, "") != value}
        for name in self.changed_data:
            if isinstance(self.fields[name], forms.ModelMultipleChoiceField):
                found[name] = [str(row) for row in self.cleaned_data[name]]
        return found | dict.fromkeys(self.typed, "changed")
