"""Evaluates cron expressions in a time zone. Across daylight-saving changes, it acts as Debian's cron."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError

from integrations.lib import times


def next_time(line: str, zone: str, after: datetime) -> datetime | None:
    """Return the first time later than `after` that matches the expression, in UTC, or None if none does."""
    matches = CronSim(line, after.astimezone(times.get_zone(zone)))
    # When clocks go back, an hour repeats, and the next match of a fixed time can lie before `after`.
    return next((time.astimezone(UTC) for time in matches if time.astimezone(UTC) > after), None)


def next_times(line: str, zone: str, after: datetime, count: int) -> list[datetime]:
    """Return the first `count` times later than `after` that match the expression."""
    found: list[datetime] = []
    while len(found) < count and (time := next_time(line, zone, found[-1] if found else after)):
        found.append(time)
    return found


def in_words(line: str, zone: str) -> str:
    """Return a text such as "At 08:00 on Monday through Friday, America/New_York time"."""
    return f"{CronSim(line, datetime.now(UTC)).explain()}, {times.get_zone(zone).key} time"


def validate_line(line: str) -> None:
    advice = "Give five fields: minute, hour, day, month and weekday, such as 0 7 * * 1-5."
    if len(line.split()) != 5:
        raise ValidationError(advice)
    try:
        if next_time(line, "UTC", datetime.now(UTC)) is None:
            raise ValidationError("This cron line never fires.")
    except CronSimError as error:
        raise ValidationError(f"{error}. {advice}") from None


def validate_zone(zone: str) -> None:
    """A migration refers to the validator by this name."""
    times.validate_zone(zone)
