"""Encrypts and decrypts bytes under MAILWARD_VAULT_KEYS. Use it directly only for a value that can be lost.

The stored format is django-cryptography's FernetBytes (AES-256-CBC, then HMAC-SHA256). Its two
keys are HMAC-SHA256 of "encrypt" and of "sign" under a vault key, so SECRET_KEY plays no part.
"""

import hmac
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from django.conf import settings
from django.core.signing import BadSignature

from integrations.lib.errors import UserFacingError

# django-cryptography 1.1 imports this module, which Django 5 dropped, for a signer that we don't use.
sys.modules.setdefault("django.utils.baseconv", ModuleType("baseconv"))
crypto = import_module("django_cryptography.utils.crypto")
signing = import_module("django_cryptography.core.signing")


class VaultLocked(UserFacingError):
    """None of the configured vault keys decrypts a stored secret."""


@cache
def _cipher(key: str) -> Any:
    encryption_key, signing_key = (hmac.digest(key.encode(), use, "sha256") for use in (b"encrypt", b"sign"))
    return crypto.FernetBytes(encryption_key, signing.FernetSigner(signing_key))


def encrypt(plain: bytes) -> bytes:
    return bytes(_cipher(settings.MAILWARD_VAULT_KEYS[0]).encrypt(plain))


def decrypt(ciphertext: bytes | memoryview) -> bytes:
    for key in settings.MAILWARD_VAULT_KEYS:
        with suppress(BadSignature):
            return bytes(_cipher(key).decrypt(bytes(ciphertext)))
    raise VaultLocked(
        "A stored secret was encrypted with a key that is not in MAILWARD_VAULT_KEYS. "
        "Add that key to the end of the list, or enter the secret again."
    )
