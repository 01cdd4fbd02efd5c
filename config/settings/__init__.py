"""Django's settings, from the environment. docs/settings.md lists the variables."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured

from config.settings import environment as env
from config.settings import keys
from config.settings.admin import *  # noqa: F403
from config.settings.mcp_oauth import *  # noqa: F403
from integrations.lib.sqlite import QueuedConnection

django_stubs_ext.monkeypatch()

MAILWARD_DATA_DIR = Path(env.text("MAILWARD_DATA_DIR", "mailward-data")).expanduser().absolute()
_postgres = env.postgres()
_folder = None if _postgres else env.data_folder(MAILWARD_DATA_DIR)

SECRET_KEY = keys.secret_key(_folder)
MAILWARD_VAULT_KEYS = keys.vault_keys(_folder)
MAILWARD_PRIVATE_HOSTS = [host.lower() for host in env.items("MAILWARD_PRIVATE_HOSTS")]
MAILWARD_HTTPS_PROXY = env.https_proxy()
MAILWARD_NO_PROXY = [host.lower() for host in env.items("MAILWARD_NO_PROXY")]
MAILWARD_TRUSTED_PROXIES = env.networks("MAILWARD_TRUSTED_PROXIES")
MAILWARD_METRICS_TOKEN = env.text("MAILWARD_METRICS_TOKEN")
MAILWARD_CA_FILE = env.ca_file()
MAILWARD_PROVIDER_TIMEOUT = env.number("MAILWARD_PROVIDER_TIMEOUT", 30)
MAILWARD_LEASE_SECONDS = env.number("MAILWARD_LEASE_SECONDS", 120)
MAILWARD_RETENTION_DAYS = env.number("MAILWARD_RETENTION_DAYS", 0, minimum=0)
MAILWARD_LOG_RETENTION_DAYS = env.number("MAILWARD_LOG_RETENTION_DAYS", 0, minimum=0)
# These commands run no tool. By not loading the tools, they start sooner and save about 20 MB each.
MAILWARD_LOADS_TOOLS = env.text("MAILWARD_COMMAND") not in ("worker", "beat", "up", "apply", "poll")
# SQLite has one writer at a time, so more processes would only wait for each other.
WEB_CONCURRENCY = env.number("WEB_CONCURRENCY", min(os.cpu_count() or 1, 4) if _postgres else 1)
if MAILWARD_LEASE_SECONDS <= MAILWARD_PROVIDER_TIMEOUT:
    raise ImproperlyConfigured(
        "MAILWARD_LEASE_SECONDS must be more than MAILWARD_PROVIDER_TIMEOUT, "
        "or a worker that waits for a provider would be taken for dead."
    )

# `mailward up` writes its address to this file, so that other commands build the same links.
MAILWARD_ADDRESS_FILE = MAILWARD_DATA_DIR / "address"
_last_address = (
    MAILWARD_ADDRESS_FILE.read_text() if MAILWARD_ADDRESS_FILE.exists() else "http://127.0.0.1:8000"
)
MAILWARD_PUBLIC_URL = env.public_url(env.text("MAILWARD_LISTENING_URL", _last_address))
_public = urlsplit(MAILWARD_PUBLIC_URL)
_host = f"[{_public.hostname}]" if ":" in str(_public.hostname) else str(_public.hostname)

DEBUG = False
ALLOWED_HOSTS = ["*"] if _host in ("0.0.0.0", "[::]") else [_host, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [MAILWARD_PUBLIC_URL]
if _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    # API clients don't repeat a POST after a redirect, so a provider's webhook and its mail would be lost.
    SECURE_REDIRECT_EXEMPT = [r"^(api/v1/|mcp|hooks/|healthz|metrics)"]
    SECURE_HSTS_SECONDS = 365 * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

if _postgres:
    # With server-side binding, an attachment is sent as bytes rather than as hex in the query text.
    _options = {"connect_timeout": 10, "server_side_binding": True, **_postgres.get("OPTIONS", {})}
    if env.text("MAILWARD_COMMAND") in ("web", "worker"):
        # Imported here, so that a worker on SQLite does not load psycopg.
        from config.postgresql.connection import PreparingConnection

        # The threads spend most of their time waiting for other servers, so they share a small pool.
        _size = env.number("MAILWARD_DATABASE_CONNECTIONS", 8)
        _options["pool"] = {"min_size": 1, "max_size": _size, "timeout": 15, "reconnect_timeout": 3}
        _options["pool"]["connection_class"] = PreparingConnection
    DATABASES = {
        "default": {
            **_postgres,
            "ENGINE": "config.postgresql",
            "OPTIONS": _options,
            # PgBouncer in transaction mode keeps no cursor between transactions.
            # A dump needs cursors to fit in memory, so it runs in one transaction.
            "DISABLE_SERVER_SIDE_CURSORS": env.text("MAILWARD_COMMAND") != "dumpdata",
        }
    }
else:
    _file = MAILWARD_DATA_DIR / "mailward.sqlite3"
    if not _file.exists():
        _file.touch(mode=0o600)
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": str(_file),
            "CONN_MAX_AGE": None,
            # IMMEDIATE takes the write lock at BEGIN, so transactions run one at a time.
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
                "factory": QueuedConnection,
                # Each thread has a connection with caches of its own, so they are small: 256 KiB of pages.
                # The operating system caches the file for all of them.
                # `secure_delete` overwrites what is deleted.
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA cache_size=-256; PRAGMA secure_delete=ON",
                "cached_statements": 32,
            },
        }
    }

MAILWARD_REDIS_URL = env.redis_url()
MAILWARD_USES_DATA_DIR = not (_postgres and MAILWARD_REDIS_URL)
if MAILWARD_USES_DATA_DIR:
    env.data_folder(MAILWARD_DATA_DIR)

INSTALLED_APPS = [
    "config",
    *ADMIN_APPS,  # noqa: F405
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "drf_spectacular_sidecar",
    "oauth2_provider",
    "integrations",
    "activity",
    "inboxes",
    "email_tools",
]
MIDDLEWARE = [
    "config.ops.health.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *ADMIN_MIDDLEWARE,  # noqa: F405
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
ROOT_URLCONF = "config.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_TZ = True
USE_I18N = False

# Served straight from the installed packages: there is no collectstatic step.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {"UNAUTHENTICATED_USER": None, "URL_FORMAT_OVERRIDE": None}

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "config.ops.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        # A 4xx response is not a fault, and refusals are already in the activity log.
        "django.request": {"level": "ERROR"},
        "gunicorn.error": {"handlers": [], "level": "WARNING", "propagate": True},
        # Says why an MCP client's metadata document was refused.
        "oauth2_provider.cimd": {"level": "INFO"},
        # Other commands log only warnings, so that their own output stays readable.
        "mailward": {"level": "INFO" if env.text("MAILWARD_COMMAND") in ("web", "worker") else "WARNING"},
    },
}
