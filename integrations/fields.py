"""Model fields and validators. The fields normalise what people type before they validate it.

Released migrations import this module, so its path and its class names must not change.
"""

import re
from contextlib import suppress
from email.headerregistry import Address
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models

from integrations.lib import addresses


def secret_pointer() -> Any:
    """Return a field that points to a `Secret`, so that the model's own table holds no secret."""
    return models.OneToOneField(
        "integrations.Secret", models.PROTECT, null=True, blank=True, editable=False, related_name="+"
    )


def token_digest() -> Any:
    """Return a field for the hash of a webhook token, by which incoming requests find their row.

    Name it after the secret, with `_digest` at the end. `vault.write` then keeps it up to date.
    """
    return models.CharField(max_length=64, null=True, blank=True, unique=True, editable=False)


class AddressField(models.CharField[str, str]):
    """One email address, stored without a display name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"max_length": 320, **kwargs})

    def clean(self, value: Any, model_instance: models.Model | None) -> Any:
        try:
            return super().clean(value and self.normalise(value), model_instance)
        except addresses.BadAddress as error:
            raise ValidationError(str(error)) from None

    def normalise(self, text: str) -> str:
        return addresses.parse(text)


class NamedAddressField(AddressField):
    """One email address that keeps its display name, such as `Acme <support@acme.example>`."""

    def normalise(self, text: str) -> str:
        name, address = addresses.parse_named(text)
        user, _, domain = address.rpartition("@")
        return str(Address(name, user, domain))


class AllowlistField(models.JSONField[list[str], list[str]]):
    """A list of addresses, `@domain` entries or `*`. It also accepts pasted text and splits it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"default": list, "blank": True, **kwargs})

    def clean(self, value: Any, model_instance: models.Model | None) -> Any:
        try:
            return super().clean(self.normalise(value or []), model_instance)
        except addresses.BadAddress as error:
            raise ValidationError(str(error)) from None

    def normalise(self, entries: str | list[str]) -> list[str]:
        return addresses.parse_allowlist(entries)


class HostsField(AllowlistField):
    """A list of host names, each with an optional port."""

    def normalise(self, entries: str | list[str]) -> list[str]:
        text = entries if isinstance(entries, str) else ", ".join(entries)
        hosts = list(dict.fromkeys(re.findall(r"[^\s,;]+", addresses.strip_bullets(text).lower())))
        for host in hosts:
            if not re.fullmatch(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", host):
                raise ValidationError(f"{host[:100]!r} is not a host name such as files.example.com.")
        return hosts


def validate_not_everyone(entries: list[str]) -> None:
    if addresses.ANYONE in entries:
        raise ValidationError("This list cannot hold *. Name each address or @domain.")


def validate_url(value: str) -> None:
    """Accept any HTTP or HTTPS URL without a login in it.

    Django's URLValidator is not used because it refuses the one-word host names of private networks.
    """
    with suppress(ValueError):
        url = urlsplit(value)
        if url.username or url.password:
            raise ValidationError("Leave the user name and password out: a URL is not stored as a secret.")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"\s", value):
            return
    raise ValidationError("Enter a whole URL that begins with https:// or http://.")


def validate_key(value: str) -> None:
    """Check an API key that an operator chose, rather than one that Mailward generated."""
    if not re.fullmatch(r"[ -~]{32,1000}", value):
        raise ValidationError("An API key must be 32 or more ASCII characters.")


def validate_hook_token(value: str) -> None:
    """Check the secret part of a URL that providers post their webhooks to."""
    if not re.fullmatch(r"[\w.~+=-]{16,500}", value, re.ASCII):
        raise ValidationError("It goes into a URL, so it must be 16 or more letters, digits or . _ ~ + = -")


def validate_signing_secret(value: str) -> None:
    """Check a secret that signs webhooks, in the format of the Standard Webhooks specification."""
    encoded = value.removeprefix("whsec_").rstrip("=")
    if not re.fullmatch(r"[A-Za-z0-9+/]{22,}", encoded) or len(encoded) % 4 == 1:
        raise ValidationError("It must be whsec_ and then 16 or more random bytes in base64.")


def validate_provider_key(value: str) -> None:
    """Check a provider's API key, which must be fit for an HTTP header."""
    if not re.fullmatch(r"[!-~]+", value):
        raise ValidationError("A provider's key has no spaces, line breaks or accents. Copy it again.")


def require(row: models.Model, *names: str, why: str) -> None:
    """Raise ValidationError for each named field that is empty. `why` ends the message.

    A model's `clean` uses this for fields that are required only in some cases.
    """
    if missing := [name for name in names if row.serializable_value(name) in (None, "")]:
        raise ValidationError(dict.fromkeys(missing, f"This is required {why}."))
