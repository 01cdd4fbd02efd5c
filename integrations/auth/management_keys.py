"""Generates and authenticates the keys of the management API."""

import secrets

from integrations.lib.errors import Refusal
from integrations.models import ApiKey, ManagementKey
from integrations.vault import digest


def generate(key: ManagementKey) -> str:
    """Generate and return a new key. Only its hash is put on the row, which the caller saves."""
    value = "mwm_" + secrets.token_urlsafe(32)
    key.digest = digest(value)
    return value


def authenticate(bearer: str) -> ManagementKey:
    """Return the management key with this value, or raise the `unauthenticated` refusal."""
    key = ManagementKey.objects.filter(digest=digest(bearer), active=True).first() if bearer else None
    if key is None:
        raise Refusal(
            "unauthenticated",
            "The management key is missing, wrong or revoked.",
            hint="Send `Authorization: Bearer <management key>`. An agent's key or token does not work here.",
        )
    return key


def shared_with_an_agent() -> ManagementKey | None:
    """Return a management key that is also an agent's API key, which would make that agent an admin."""
    return ManagementKey.objects.filter(digest__in=ApiKey.objects.values("digest")).first()
