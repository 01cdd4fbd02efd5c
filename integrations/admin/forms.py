"""Forms for the rows that the config file can also create. The validation rules are on the models."""

from typing import Any, ClassVar

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from unfold import widgets

from integrations import vault
from integrations.admin import scope
from integrations.admin.typed_secrets import KeepsTypedSecrets
from integrations.lib.text import matching_choice
from integrations.models import ApiKey
from integrations.vault.validation import SecretChanges, clean_secrets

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


class ForgivingChoiceField(forms.ChoiceField):
    """A menu that takes the same spellings from a script as the config file does."""

    widget = widgets.UnfoldAdminSelectWidget

    def to_python(self, value: Any) -> Any:
        typed = (super().to_python(value) or "").strip()
        choices: Any = self.choices
        return matching_choice(typed, [str(choice) for choice, _ in choices]) or typed


def checkboxes(queryset: Any, **options: Any) -> forms.ModelMultipleChoiceField[Any]:
    widget = widgets.UnfoldAdminCheckboxSelectMultipleWidget
    return forms.ModelMultipleChoiceField(queryset, required=False, widget=widget, **options)


class ProvisionedForm(KeepsTypedSecrets, forms.ModelForm[Any]):
    request: HttpRequest
    # For each field that is not always needed: when the page shows it, as `other=this|that&...`.
    shown_when: ClassVar[dict[str, str]] = {}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.before = self.settings() if self.instance.pk else {}
        # Filled in when the form is validated.
        self.secrets = SecretChanges()
        for name, field in self.fields.items():
            if name in self.shown_when:
                field.widget.attrs["data-when"] = self.shown_when[name]
            if isinstance(field, SecretField) and getattr(self.instance, name.removeprefix(_NEW)):
                field.widget.attrs["placeholder"] = "Stored. Leave it empty to keep it."
            if name in self.instance.GRANTS and self.instance.pk:
                self.initial[name] = list(getattr(self.instance, name).all())

    def settings(self) -> dict[str, Any]:
        return {"name": self.instance.name, **self.instance.setting_values()}

    def clean_name(self) -> str:
        """Say at the field which row has the name. The model's constraint could name neither."""
        name: str = self.cleaned_data["name"]
        row = self.instance
        others = type(row)._default_manager.filter(name__iexact=name).exclude(pk=row.pk)
        if isinstance(row, ApiKey):
            others = others.filter(agent=self.cleaned_data.get("agent", row.agent_id))
        other = others.first()
        if other is None:
            return name
        holder = f"another {row._meta.verbose_name}"
        if isinstance(other, ApiKey):
            holder = f"{'another' if other.active else 'a revoked'} API key of this agent"
        raise ValidationError(
            f"This name is taken: {holder} is called “{other.name}”. "
            "Upper and lower case count as the same. Choose another name."
        )

    def typed_by(self) -> object:
        return self.request.user.pk

    def validate(self) -> None:
        super().validate()
        # Last, because the rules for secrets read the instance, which now has the posted values.
        if self.is_bound and any(isinstance(field, SecretField) for field in self.fields.values()):
            self._clean_secrets()

    def _clean_secrets(self) -> None:
        given = {name: self.cleaned_data.get(_NEW + name, "") for name in self.instance.SECRETS}
        now = self.settings()
        changed = [name for name, value in self.before.items() if now[name] != value]
        try:
            self.secrets = clean_secrets(
                self.instance, given, changed=changed, by_admin=scope.is_admin(self.request)
            )
        except ValidationError as error:
            for name, errors in error.error_dict.items():
                self.add_error(_NEW + name, ValidationError(errors))

    def add_error(self, field: str | None, error: Any) -> None:
        """Show a model's error about a field that this form leaves out at the top of the form.

        A member's form has fewer fields than the model checks, and Django would raise ValueError.
        """
        if not hasattr(error, "error_dict"):
            super().add_error(field, error)
            return
        for name, errors in error.error_dict.items():
            super().add_error(name if name in self.fields else None, errors)

    def store_secrets(self) -> None:
        """Write the entered secrets to the vault. The caller saves the instance."""
        self.secrets.drop_redirected(self.instance)
        for name, value in self.secrets.to_store.items():
            vault.write(self.instance, name, value)
        if self.instance.uses_hook_token():
            vault.ensure_hook_token(self.instance, self.instance.HOOK_TOKEN)

    def store_grants(self) -> None:
        for name in self.instance.GRANTS:
            getattr(self.instance, name).set(self.cleaned_data[name])

    def changes(self) -> dict[str, Any]:
        """Return what the form changed, for the activity log. Call it after the row is saved."""
        found = {name: value for name, value in self.settings().items() if self.before.get(name, "") != value}
        for name in self.changed_data:
            if isinstance(self.fields[name], forms.ModelMultipleChoiceField):
                found[name] = [str(row) for row in self.cleaned_data[name]]
        return found | dict.fromkeys(self.secrets.to_store, "changed")
