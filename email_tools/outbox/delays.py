"""Parses and checks `send_in` and `scheduled_at`, which say when a mail is to be sent."""

import calendar
import re
from datetime import datetime, timedelta

from django.utils import timezone

from integrations.lib.errors import invalid
from integrations.lib.times import SECONDS_BY_UNIT, iso


def _one_year() -> timedelta:
    """Return the time until this date next year, which is 366 days if a 29 February lies between."""
    today = timezone.now()
    return timedelta(days=366 if calendar.isleap(today.year + (today.month > 2)) else 365)


def parse_delay(text: str) -> timedelta:
    """Parse a delay such as "30s" or "in 2 hours". Raise ValueError with a message for the caller."""
    found = re.fullmatch(r"(?:in\s+)?([0-9]{1,12}(?:\.[0-9]{1,6})?)\s*([a-z]+)", text.strip().lower())
    if not found or found[2] not in SECONDS_BY_UNIT:
        raise ValueError("Give one number and one unit, such as 30s, 5m, 1h, 2d or 1w.")
    seconds = float(found[1]) * SECONDS_BY_UNIT[found[2]]
    if not 0 < seconds <= _one_year().total_seconds():
        raise ValueError("The delay must be more than zero and at most a year. Leave it out to send now.")
    return timedelta(seconds=seconds)


def send_time(scheduled_at: datetime | None, send_in: timedelta | None) -> datetime | None:
    """Return when to send, or None for now. Refuse a time in the past or more than a year ahead."""
    now = timezone.now()
    if scheduled_at and not now < scheduled_at <= now + _one_year():
        problem = f"It must be in the future and within a year. It is now {iso(now.replace(microsecond=0))}."
        raise invalid({"scheduled_at": [problem]})
    return now + send_in if send_in else scheduled_at
