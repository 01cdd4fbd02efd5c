"""SECRET_KEY and the vault keys: from the environment, or generated once into the data folder."""

import os
import secrets
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from config.settings import environment as env

ACCEPT_LOSS = "MAILWARD_ACCEPT_LOST_VAULT_KEYS"
IF_LOST_FOR_GOOD = (
    f"If the keys are lost for good, start with {ACCEPT_LOSS}=1 and enter each secret again. "
    "Mail and API keys are not affected."
)


def secret_key(folder: Path | None) -> str:
    """Return SECRET_KEY. `folder` is the data folder, or None with PostgreSQL, where no key is generated."""
    if value := env.text("SECRET_KEY"):
        return value
    file = _key_file("SECRET_KEY", folder)
    return _read(file) or _generate(file)


def vault_keys(folder: Path | None) -> list[str]:
    """Return the keys that encrypt stored secrets.

    A missing key file is not replaced while the database holds secrets, since a new key decrypts none.
    """
    if value := env.text("MAILWARD_VAULT_KEYS"):
        return _split(value, "MAILWARD_VAULT_KEYS")
    file = _key_file("MAILWARD_VAULT_KEYS", folder)
    if value := _read(file):
        return _split(value, f"The file {file} is damaged. Restore it from a backup. It")
    if _holds_secrets(file.with_name("mailward.sqlite3")) and not env.flag(ACCEPT_LOSS):
        raise ImproperlyConfigured(
            f"The file {file} is missing or empty, and the database holds secrets that need its keys. "
            f"Restore that file from a backup, or set MAILWARD_VAULT_KEYS to the keys. {IF_LOST_FOR_GOOD}"
        )
    return [_generate(file)]


def _split(value: str, source: str) -> list[str]:
    keys = [part.strip() for part in value.split(",") if part.strip()]
    if not keys or min(map(len, keys)) < 32:
        raise ImproperlyConfigured(
            f"{source} must be a comma-separated list of keys of 32 or more characters each."
        )
    return keys


def _key_file(name: str, folder: Path | None) -> Path:
    if folder is None:
        raise ImproperlyConfigured(
            f"{name} is required with PostgreSQL, and must be the same on every machine. Make one with: "
            "python3 -c 'import secrets; print(secrets.token_urlsafe(50))'"
        )
    return folder / name.lower().removeprefix("mailward_")


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot read {file}: {error.strerror}.") from None


def _generate(file: Path) -> str:
    try:
        if file.exists() and not _read(file):
            file.unlink(missing_ok=True)
        # A hard link appears complete and fails if the file exists, so processes that start at the
        # same time all end up with one key.
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as temporary, suppress(FileExistsError):
            temporary.write(secrets.token_urlsafe(50))
            temporary.flush()
            os.fsync(temporary.fileno())
            os.link(temporary.name, file)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot write {file}: {error.strerror}.") from None
    return _read(file)


def _holds_secrets(database: Path) -> bool:
    """Asks SQLite directly, because Django's models cannot be used while the settings load."""
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database, timeout=20)) as connection:
            if not connection.execute("PRAGMA table_info(integrations_secret)").fetchall():
                return False
            return bool(connection.execute("SELECT 1 FROM integrations_secret LIMIT 1").fetchall())
    except sqlite3.Error as error:
        raise ImproperlyConfigured(f"Cannot read {database}: {error}.") from None
