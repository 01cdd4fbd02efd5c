"""Keeps the secrets that a person typed into a form that comes back with an error.

The page carries each in a hidden field, encrypted for that user and for a short time. Nothing here reads the
vault, so a stored secret never reaches a page.
"""

import json
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.safestring import SafeString

from integrations.vault import encryption

KEPT_SECONDS = 30 * 60
_PREFIX = "_kept_"


class KeptPasswordInput(forms.PasswordInput):
    """A password input that is always empty, followed by what was typed before in encrypted form."""

    encrypted = ""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        field = super().render(name, value, attrs, renderer)
        if not self.encrypted:
            return field
        return format_html(
            '{}<input type="hidden" name="{}" value="{}">', field, _PREFIX + name, self.encrypted
        )


class KeepsTypedSecrets(forms.BaseForm):
    """A form mixin. A password input that is left empty after an error uses what was typed before."""

    def typed_by(self) -> object:
        """Return the id of the user who fills in the form."""
        raise NotImplementedError

    def full_clean(self) -> None:
        names = [name for name, field in self.fields.items() if isinstance(field.widget, forms.PasswordInput)]
        if not (self.is_bound and names):
            self.validate()
            return
        expired = self._restore(names)
        self.validate()
        for name in names:
            if name in expired:
                # Otherwise the form could be saved with the old secret, and look as if it had the new one.
                self.errors.pop(name, None)
                self.add_error(name, "What you typed here earlier is no longer kept. Enter it again.")
            elif self.data.get(name) and name not in self.errors:
                self._keep(name)

    def validate(self) -> None:
        """Find all of the form's errors. Override this instead of `full_clean`."""
        super().full_clean()

    def _restore(self, names: list[str]) -> list[str]:
        """Fill in the empty inputs from the hidden fields. Return the names for which that failed."""
        data: Any = self.data
        self.data = data = data.copy()
        expired = []
        for name in names:
            if data.get(name) or not data.get(_PREFIX + name):
                continue
            data[name] = _decrypt(data[_PREFIX + name], self._purpose(name))
            if not data[name]:
                expired.append(name)
        return expired

    def _keep(self, name: str) -> None:
        field = self.fields[name]
        placeholder = "•••••••• Kept as you typed it, but not saved yet."
        field.widget = KeptPasswordInput(field.widget.attrs | {"placeholder": placeholder})
        field.widget.encrypted = _encrypt(self.data[name], self._purpose(name))

    def _purpose(self, name: str) -> str:
        return f"{self.typed_by()}:{name}"


def _encrypt(secret: str, purpose: str) -> str:
    plain = json.dumps({"secret": secret, "purpose": purpose, "until": time.time() + KEPT_SECONDS})
    return urlsafe_b64encode(encryption.encrypt(plain.encode())).decode()


def _decrypt(encrypted: str, purpose: str) -> str:
    """Return the secret, or "" if the value is damaged, too old, or meant for another user or field."""
    try:
        kept = json.loads(encryption.decrypt(urlsafe_b64decode(encrypted)))
        valid = kept["purpose"] == purpose and kept["until"] > time.time()
    except (ValueError, KeyError, TypeError, encryption.VaultLocked):
        return ""
    return str(kept["secret"]) if valid else ""
