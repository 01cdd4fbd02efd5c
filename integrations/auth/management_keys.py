"""Generates and looks up the keys of the management API."""

import secrets

from integrations.models import ApiKey, ManagementKey
from integrations.vault import digest


def generate(key: ManagementKey) -> str:
    """Generate and return a new key. Only its hash is put on the row, which the caller saves."""
    value = "mwm_" + secrets.token_urlsafe(32)
    key.digest = digest(value)
    return value


def find(bearer: str) -> ManagementKey | None:
    """Return the management key with this value, even if it is revoked."""
    return ManagementKey.objects.filter(digest=digest(bearer)).first() if bearer else None


def shared_with_an_agent() -> ManagementKey | None:
    """Return a management key that is also an agent's API key, which would make that agent an admin."""
    return ManagementKey.objects.filter(digest__in=ApiKey.objects.values("digest")).first()
