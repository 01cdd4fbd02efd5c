"""Django system checks for deployments that start, but would not work as the operator expects."""

from typing import Any

from django.conf import settings
from django.core import checks
from django.db import connection

from config.settings import environment

TAG = "mailward"


@checks.register(TAG)
def check_servers(**_: Any) -> list[checks.CheckMessage]:
    if connection.vendor == "postgresql" and not settings.MAILWARD_REDIS_URL:
        return [
            checks.Warning(
                "DATABASE_URL is set but REDIS_URL is not, so workers are woken through a local folder. "
                "A worker that does not share that folder with beat sends and polls nothing.",
                hint="Set REDIS_URL, unless every process runs on this machine with one MAILWARD_DATA_DIR.",
                id="mailward.W001",
            )
        ]
    if connection.vendor == "sqlite" and environment.text("DYNO"):
        return [
            checks.Warning(
                "Mailward keeps its mail in SQLite, on a Heroku disk that is wiped at every restart.",
                hint="Add PostgreSQL and Redis, so that DATABASE_URL and REDIS_URL are set.",
                id="mailward.W002",
            )
        ]
    return []
