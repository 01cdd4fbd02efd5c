"""Reads settings from environment variables. An invalid value stops the start and says how to fix it."""

import os
import re
import ssl
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def items(name: str) -> list[str]:
    """Read a comma-separated list."""
    return [item.strip() for item in text(name).split(",") if item.strip()]


def number(name: str, default: int, *, minimum: int = 1) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or not minimum <= int(value) <= 100_000:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a whole number from {minimum} to 100000.")
    return int(value)


def flag(name: str) -> bool:
    value = text(name, "0").lower()
    if value not in ("1", "true", "yes", "0", "false", "no"):
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to 1 or 0.")
    return value in ("1", "true", "yes")


def public_url(default: str) -> str:
    """Read the scheme and host under which Mailward is reached from outside."""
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
    """Read REDIS_URL, adding certificate verification for TLS. Empty if it is not set."""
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
    """Read DATABASE_URL as Django's database settings. None means that SQLite is used."""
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
    """Return the absolute path of the extra CA certificates to trust, or "" if there are none."""
    if not (value := text("MAILWARD_CA_FILE")):
        return ""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(value)
    except OSError:
        raise ImproperlyConfigured(f"MAILWARD_CA_FILE: {value} is not a readable PEM certificate.") from None
    return os.path.abspath(value)


def data_folder(path: Path) -> Path:
    """Create the data folder if it is missing, readable only by this user."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use {path} ({error.strerror}). Set MAILWARD_DATA_DIR to a folder you can write to."
        ) from None
    return path


def https_proxy() -> str:
    if not (value := text("MAILWARD_HTTPS_PROXY")):
        return ""
    with suppress(ValueError):
        url = urlsplit(value if "://" in value else f"http://{value}")
        plain = value.isascii() and url.path in ("", "/") and not (url.query or url.fragment)
        if url.scheme == "http" and url.hostname and url.port != 0 and plain:
            return url.geturl()
    raise ImproperlyConfigured(
        "MAILWARD_HTTPS_PROXY must look like http://user:password@host:3128, with special characters in "
        "the password percent-encoded. It begins with http:// although it carries HTTPS."
    )


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    """Read a comma-separated list of IP addresses or networks."""
    try:
        return [ip_network(item, strict=False) for item in items(name)]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name}: {error}. List addresses or networks, such as 127.0.0.1,10.0.0.0/8."
        ) from None
