"""The only way in and out for secrets. Other rows hold a pointer to one."""

import hashlib
import secrets
from contextlib import suppress

from django.db import transaction
from django.db.models import Model

from integrations.models import Secret
from integrations.vault.encryption import VaultLocked, decrypt, encrypt

__all__ = [
    "VaultLocked",
    "digest",
    "ensure_hook_token",
    "keys_fit",
    "read",
    "rotate",
    "write",
    "write_provisioned",
]


def digest(token: str) -> str:
    """What a long random token is looked up by."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def read(secret: Secret | None) -> str:
    return decrypt(secret.sealed).decode() if secret else ""


def write(row: Model, field: str, value: str) -> Secret:
    """Store a secret and point `row.field` at it. The caller saves the row."""
    secret: Secret = getattr(row, field) or Secret()
    secret.sealed = encrypt(value.encode())
    secret.version += 1
    secret.save()
    setattr(row, field, secret)
    if hasattr(row, f"{field}_digest"):  # A hook token, which requests are matched against.
        setattr(row, f"{field}_digest", digest(value))
    return secret


def ensure_hook_token(row: Model, field: str) -> None:
    """Give the row a random token for its hook URL, unless it has one. The caller saves the row."""
    if getattr(row, field) is None:
        write(row, field, secrets.token_urlsafe(32))


def write_provisioned(row: Model, field: str, value: str, *, force: bool = False) -> bool:
    """Like `write`, but only if the config file's value changed: the stored one may be newer."""
    secret: Secret | None = getattr(row, field)
    with suppress(VaultLocked):
        if not force and secret and secret.declared and decrypt(secret.declared).decode() == digest(value):
            return False
    secret = write(row, field, value)
    secret.declared = encrypt(digest(value).encode())
    secret.save(update_fields=["declared"])
    return True


def keys_fit() -> bool:
    """False if secrets are stored and the vault keys open none of them."""
    stored = Secret.objects.values_list("sealed", flat=True)
    for sealed in stored:
        with suppress(VaultLocked):
            decrypt(sealed)
            return True
    return not stored


def rotate() -> int:
    """Seal every secret again under the newest key, all or none. Return how many."""
    with transaction.atomic():
        stored = list(Secret.objects.select_for_update().order_by("pk"))
        for secret in stored:
            secret.sealed = encrypt(decrypt(secret.sealed))
            secret.declared = secret.declared and encrypt(decrypt(secret.declared))
            secret.save(update_fields=["sealed", "declared"])
    return len(stored)
