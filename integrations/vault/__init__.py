"""Stores and reads secrets, encrypted in the Secret table. Other models hold a foreign key to one."""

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
    "keys_can_decrypt",
    "read",
    "replace_hook_token",
    "rotate",
    "write",
    "write_provisioned",
]


def digest(token: str) -> str:
    """Return the hash under which a token is stored. Tokens are long and random, so it needs no salt."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def read(secret: Secret | None) -> str:
    """Decrypt a secret, or return "" for None. Raise VaultLocked if no vault key decrypts it."""
    return decrypt(secret.sealed).decode() if secret else ""


def write(row: Model, field: str, value: str) -> Secret:
    """Store a secret and point `row.field` at it. The caller saves the row."""
    secret: Secret = getattr(row, field) or Secret()
    secret.sealed = encrypt(value.encode())
    secret.version += 1
    secret.save()
    setattr(row, field, secret)
    if hasattr(row, f"{field}_digest"):  # A webhook URL's token, which is looked up by its hash.
        setattr(row, f"{field}_digest", digest(value))
    return secret


def ensure_hook_token(row: Model, field: str) -> None:
    """Give the row a random token for its webhook URL, unless it has one. The caller saves the row."""
    if getattr(row, field) is None:
        replace_hook_token(row, field)


def replace_hook_token(row: Model, field: str) -> None:
    """Give the row a new random token for its webhook URL. The caller saves the row."""
    write(row, field, secrets.token_urlsafe(32))


def write_provisioned(row: Model, field: str, value: str, *, force: bool = False) -> bool:
    """Store a secret from the config file, unless the file's value is the same as last time.

    The stored secret may be newer, such as a rotated refresh token. Return whether it was written.
    """
    secret: Secret | None = getattr(row, field)
    with suppress(VaultLocked):
        if not force and secret and secret.declared and decrypt(secret.declared).decode() == digest(value):
            return False
    secret = write(row, field, value)
    secret.declared = encrypt(digest(value).encode())
    secret.save(update_fields=["declared"])
    return True


def keys_can_decrypt() -> bool:
    """Return False if secrets are stored and the vault keys can decrypt none of them."""
    stored = Secret.objects.values_list("sealed", flat=True)
    for ciphertext in stored:
        with suppress(VaultLocked):
            decrypt(ciphertext)
            return True
    return not stored


def rotate() -> int:
    """Encrypt every secret again with the newest key, in one transaction. Return how many there are."""
    with transaction.atomic():
        stored = list(Secret.objects.select_for_update().order_by("pk"))
        for secret in stored:
            secret.sealed = encrypt(decrypt(secret.sealed))
            secret.declared = secret.declared and encrypt(decrypt(secret.declared))
            secret.save(update_fields=["sealed", "declared"])
    return len(stored)
