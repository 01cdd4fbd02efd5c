"""When mail is to leave: `send_in` and `scheduled_at`."""

import calendar
import re
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from integrations.lib.errors import invalid
from integrations.lib.times import iso

_UNITS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w wk wks week weeks", 604800),
    )
    for name in names.split()
}


def _a_year() -> timedelta:
    today = timezone.now()
    return timedelta(days=366 if calendar.isleap(today.year + (today.month > 2)) else 365)


def parse_delay(text: str) -> timedelta:
    found = re.fullmatch(r"(?:in\s+)?([0-9]{1,12}(?:\.[0-9]{1,6})?)\s*([a-z]+)", text.strip().lower())
    if not found or found[2] not in _UNITS:
        raise ValueError("Give one number and one unit, such as 30s, 5m, 1h, 2d or 1w.")
    seconds = float(found[1]) * _UNITS[found[2]]
    if not 0 < seconds <= _a_year().total_seconds():
        raise ValueError("The delay must be more than zero and at most a year. Leave it out to send now.")
    return timedelta(seconds=seconds)


def parse_time(text: str) -> datetime:
    """ISO 8601. With no offset it is UTC."""
    tidy = re.sub(r" ?(UTC|GMT|Z)$", "Z", " ".join(text.upper().split()))
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=[+-])", "", tidy))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("Give the time in ISO 8601, such as 2031-03-10T08:00:00Z.") from None


def leave_time(scheduled_at: datetime | None, send_in: timedelta | None) -> datetime | None:
    now = timezone.now()
    if scheduled_at and not now < scheduled_at <= now + _a_year():
        said = f"It must be in the future and within a year. It is now {iso(now.replace(microsecond=0))}."
        raise invalid({"scheduled_at": [said]})
    return now + send_in if send_in else scheduled_at
