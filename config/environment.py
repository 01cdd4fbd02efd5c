"""Reads settings from the environment. A bad one stops the start, with a hint."""

import os
import re
import secrets
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def number(name: str, default: int, *, least: int = 1) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or not least <= int(value) <= 100_000:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a whole number from {least} to 100000.")
    return int(value)


def public_url(default: str) -> str:
    value = text("MAILWARD_PUBLIC_URL", default).rstrip("/")
    with suppress(ValueError):
        url = urlsplit(value.lower())
        plain = not (url.path or url.query or url.username)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and plain:
            return url.geturl()
    raise ImproperlyConfigured(
        "MAILWARD_PUBLIC_URL must be a scheme and a host with no path, such as https://mail.example.com."
    )


def redis_url() -> str:
    value = text("REDIS_URL")
    if value and not re.fullmatch(
        r"rediss?://([^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?(/\d*)?(\?.*)?", value
    ):
        raise ImproperlyConfigured(
            "REDIS_URL must look like redis://:password@host:6379/0, with any / in the password as %2F."
        )
    if value.startswith("rediss://") and "ssl_cert_reqs" not in value:
        # Celery checks no certificate unless it is told to.
        authority = f"&ssl_ca_certs={ca_file()}" if ca_file() else ""
        return f"{value}{'&' if '?' in value else '?'}ssl_cert_reqs=required{authority}"
    return value


def postgres() -> dict[str, Any] | None:
    if not (value := text("DATABASE_URL")):
        return None
    with suppress(ValueError):
        if value.startswith(("postgres://", "postgresql://")):
            database: dict[str, Any] = environ.Env.db_url_config(value)
            if database.get("NAME"):
                return database
    raise ImproperlyConfigured(
        "DATABASE_URL must look like postgres://user:password@host:5432/name. Unset it to use SQLite."
    )


def ca_file() -> str:
    if not (value := text("MAILWARD_CA_FILE")):
        return ""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(value)
    except OSError:
        raise ImproperlyConfigured(f"MAILWARD_CA_FILE: {value} is not a readable PEM certificate.") from None
    return os.path.abspath(value)


def data_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use {path} ({error.strerror}). Set MAILWARD_DATA_DIR to a folder you can write to."
        ) from None
    return path


def key(name: str, folder: Path | None) -> str:
    """A key from the environment or, given a folder, one that is generated once and kept there."""
    if value := text(name):
        return value
    if folder is None:
        raise ImproperlyConfigured(
            f"{name} is required with PostgreSQL, and must be the same on every machine. Make one with: "
            "python3 -c 'import secrets; print(secrets.token_urlsafe(50))'"
        )
    file = folder / name.lower().removeprefix("mailward_")
    if not file.exists():
        # Linked into place whole, so that processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, file)
    return file.read_text().strip()


def vault_keys(folder: Path | None) -> list[str]:
    keys = [part.strip() for part in key("MAILWARD_VAULT_KEYS", folder).split(",") if part.strip()]
    if not keys or min(map(len, keys)) < 32:
        raise ImproperlyConfigured(
            "MAILWARD_VAULT_KEYS must be a comma-separated list of keys of 32 or more characters each."
        )
    return keys
