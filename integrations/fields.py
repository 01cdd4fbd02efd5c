"""Model fields that bring what people type into one form, for the admin and the config file alike."""

import re
from contextlib import suppress
from email.headerregistry import Address
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models

from integrations.lib import addresses


def secret_pointer() -> Any:
    return models.OneToOneField(
        "integrations.Secret", models.PROTECT, null=True, blank=True, editable=False, related_name="+"
    )


def token_digest() -> Any:
    """Goes with the secret whose name it has before `_digest`. The vault keeps it up to date."""
    return models.CharField(max_length=64, null=True, blank=True, unique=True, editable=False)


class AddressField(models.CharField[str, str]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"max_length": 320, **kwargs})

    def clean(self, value: Any, model_instance: models.Model | None) -> Any:
        try:
            return super().clean(value and self.tidy(value), model_instance)
        except addresses.BadAddress as error:
            raise ValidationError(str(error)) from None

    def tidy(self, text: str) -> str:
        return addresses.parse(text)


class NamedAddressField(AddressField):
    def tidy(self, text: str) -> str:
        name, address = addresses.parse_named(text)
        user, _, domain = address.rpartition("@")
        return str(Address(name, user, domain))


class AllowlistField(models.JSONField[list[str], list[str]]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"default": list, "blank": True, **kwargs})

    def clean(self, value: Any, model_instance: models.Model | None) -> Any:
        try:
            return super().clean(self.tidy(value or []), model_instance)
        except addresses.BadAddress as error:
            raise ValidationError(str(error)) from None

    def tidy(self, entries: str | list[str]) -> list[str]:
        return addresses.parse_allowlist(entries)


class HostsField(AllowlistField):
    def tidy(self, entries: str | list[str]) -> list[str]:
        text = entries if isinstance(entries, str) else ", ".join(entries)
        hosts = list(dict.fromkeys(re.findall(r"[^\s,;]+", addresses.strip_bullets(text).lower())))
        for host in hosts:
            if not re.fullmatch(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", host):
                raise ValidationError(f"{host[:100]!r} is not a host name such as files.example.com.")
        return hosts


def validate_url(value: str) -> None:
    """Any HTTP or HTTPS URL. Django's own validator refuses the one-word hosts of private networks."""
    with suppress(ValueError):
        url = urlsplit(value)
        if url.username or url.password:
            raise ValidationError("Leave the user name and password out: a URL is not stored as a secret.")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"\s", value):
            return
    raise ValidationError("Enter a whole URL that begins with https:// or http://.")


def validate_key(value: str) -> None:
    if not re.fullmatch(r"[ -~]{32,1000}", value):
        raise ValidationError("An API key must be 32 or more ASCII characters.")


def validate_hook_token(value: str) -> None:
    if not re.fullmatch(r"[\w.~+=-]{16,500}", value, re.ASCII):
        raise ValidationError("It goes into a URL, so it must be 16 or more letters, digits or . _ ~ + = -")


def validate_provider_key(value: str) -> None:
    if not re.fullmatch(r"[!-~]+", value):
        raise ValidationError("A provider's key has no spaces, line breaks or accents. Copy it again.")


def require(row: models.Model, *names: str, why: str) -> None:
    """For a model's `clean`: these fields cannot be empty."""
    if missing := [name for name in names if row.serializable_value(name) in (None, "")]:
        raise ValidationError(dict.fromkeys(missing, f"This is required {why}."))
