"""Reads times as people and language models write them, and formats times for API results and webhooks."""

import calendar
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError

MAX_LENGTH = 100
ADVICE = "Give ISO 8601 (2026-03-10T08:00:00Z), a date (2026-03-10), today, yesterday, or a span such as 24h."

SECONDS_BY_UNIT = {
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
_MONTHS_BY_UNIT = {
    name: months
    for names, months in (("mo mos month months", 1), ("y yr yrs year years", 12))
    for name in names.split()
}
_NUMBER_WORDS = {
    "a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6,
    "seven": 7, "eight": 8, "nine": 9, "ten": 10, "eleven": 11, "twelve": 12,
}  # fmt: skip
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DATE_FORMATS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y %b %d", "%B %Y", "%b %Y")

_SPAN_PREFIX = re.compile(r"(?:(?:in |within )?(?:the )?(?:last|past) |(?:now ?)?- ?)")
_SPAN_PART = re.compile(r"(?P<number>[0-9]+(?:\.[0-9]+)?) ?(?P<unit>[a-z]+)(?:,? and |, | )?")
_ISO_DURATION = re.compile(r"-?p(?P<date>(?:[0-9]+[ymwd])*)(?:t(?P<time>(?:[0-9]+[hms])+))?")
_DATE_AND_CLOCK = re.compile(
    r"(?P<date>.+?)(?:,? at |,? |t)"
    r"(?P<clock>[0-9]{1,2}(?::[0-9]{2}){0,2} ?[ap]m|[0-9]{1,2}(?::[0-9]{2}){1,2})"
    r" ?(?P<offset>.*)"
)
_OFFSET = re.compile(r"(?:utc|gmt)? ?(?P<sign>[+-])(?P<hours>[01]?[0-9])(?::?(?P<minutes>[0-5][0-9]))?")


def iso(timestamp: datetime) -> str:
    """Format a time as ISO 8601 in UTC, ending in Z."""
    return timestamp.astimezone(UTC).isoformat().replace("+00:00", "Z")


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def get_zone(name: str) -> ZoneInfo:
    """Return the time zone of a name that `validate_zone` accepts, in any letter case."""
    # Listing the zones reads hundreds of files, which the default zone does not need.
    return ZoneInfo(name if name == "UTC" else _zone_names()[name.lower()])


def validate_zone(name: str) -> None:
    if name != "UTC" and name.lower() not in _zone_names():
        raise ValidationError("This is not a time zone. Give a name such as Europe/Berlin or UTC.")


def parse_iso(text: str, zone: tzinfo = UTC) -> datetime:
    """Parse ISO 8601, allowing stray spaces and "UTC" or "GMT". A time without an offset is in `zone`."""
    normalised = re.sub(r" ?(UTC|GMT|Z)$", "Z", " ".join(text.upper().split()))
    try:
        parsed = datetime.fromisoformat(re.sub(r" (?=[+-])", "", normalised))
        return parsed.replace(tzinfo=parsed.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("Give the time in ISO 8601, such as 2031-03-10T08:00:00Z.") from None


def parse_time(text: str, zone: tzinfo = UTC, now: datetime | None = None) -> datetime:
    """Parse a time, a date, a word such as "yesterday", or a span back from now such as "2 weeks ago".

    The result is in UTC. A date stands for the start of that day in `zone`, and a time without an offset is
    in `zone` too. Text that is unclear raises ValueError, with a message for the caller.
    """
    words = " ".join(text.lower().split())
    if len(words) > MAX_LENGTH:
        raise ValueError(f"This is too long for a time. {ADVICE}")
    with suppress(ValueError):
        return parse_iso(words, zone)
    now = (now or datetime.now(UTC)).astimezone(zone)
    if words == "now":
        return now.astimezone(UTC)
    try:
        if span := _parse_span(words):
            return _subtract(now, span)
        return _parse_date_and_clock(words, now.date(), zone).astimezone(UTC)
    except OverflowError:
        raise ValueError("This time is too far away. It must lie between the years 1 and 9999.") from None


def _parse_span(words: str) -> list[tuple[float, str]]:
    """Return the numbers and units of a span such as "1h 30m", or an empty list if the text is not a span."""
    if found := re.fullmatch(r"last (week|month|year)", words):
        raise ValueError(
            f"This could mean 1 {found[1]} ago or the start of the previous {found[1]}. "
            f'Give "1 {found[1]} ago", or a date such as 2026-03-10.'
        )
    if duration := _ISO_DURATION.fullmatch(words):
        # Before the T of an ISO 8601 duration, M stands for months.
        words = duration["date"].replace("m", "mo") + (duration["time"] or "")
    elif prefix := _SPAN_PREFIX.match(words):
        words = words[prefix.end() :]
        if words.isalpha():  # As in "the past hour".
            words = f"1 {words}"
    words = " ".join(str(_NUMBER_WORDS.get(word, word)) for word in words.removesuffix(" ago").split())
    parts = [(float(number), unit) for number, unit in _SPAN_PART.findall(words)]
    known_units = all(unit in SECONDS_BY_UNIT or unit in _MONTHS_BY_UNIT for _, unit in parts)
    return parts if known_units and not _SPAN_PART.sub("", words) else []


def _subtract(now: datetime, span: list[tuple[float, str]]) -> datetime:
    """Go back by months on the calendar, and by all shorter units in elapsed time."""
    months = sum(number * _MONTHS_BY_UNIT.get(unit, 0) for number, unit in span)
    seconds = sum(number * SECONDS_BY_UNIT.get(unit, 0) for number, unit in span)
    if months != int(months):
        raise ValueError("Months differ in length. Give a whole number of them, or a number of days.")
    if months:
        year, month_index = divmod(now.year * 12 + now.month - 1 - int(months), 12)
        if year < 1:
            raise OverflowError
        _, last_day = calendar.monthrange(year, month_index + 1)
        now = now.replace(year=year, month=month_index + 1, day=min(now.day, last_day))
    return now.astimezone(UTC) - timedelta(seconds=seconds)


def _parse_date_and_clock(words: str, today: date, zone: tzinfo) -> datetime:
    found = _DATE_AND_CLOCK.fullmatch(words)
    if not found:
        return datetime.combine(_parse_date(words, today), time(), zone)
    day = _parse_date(found["date"], today)
    if found["offset"]:
        zone = _parse_offset(found["offset"])
    return datetime.combine(day, _parse_clock(found["clock"]), zone)


def _parse_date(words: str, today: date) -> date:
    if words in _DAYS_FROM_TODAY:
        return today + timedelta(days=_DAYS_FROM_TODAY[words])
    words = re.sub(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", "", words)
    words = re.sub(r"(?<=[0-9])(?:st|nd|rd|th)(?: of)?\b", "", words)
    words = re.sub(r"\bsept\b", "sep", re.sub(r"[-/., ]+", " ", words))
    if found := re.fullmatch(r"([0-9]{1,2}) ([0-9]{1,2}) ([0-9]{4})", words):
        first, second, year = map(int, found.groups())
        month, day = sorted([first, second])
        if 1 <= month < day <= 12:
            raise ValueError(
                "This date is ambiguous, because either the day or the month could come first. "
                f"Give {year}-{first:02}-{second:02} or {year}-{second:02}-{first:02} (year-month-day)."
            )
        words = f"{found[3]} {month} {day}"
    elif re.fullmatch(r"[0-9]{1,2} [0-9]{1,2} [0-9]{1,2}", words):
        raise ValueError("This date is ambiguous, because its year is unclear. Write it like 2026-03-10.")
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(words, date_format).date()  # noqa: DTZ007
    raise ValueError(f"This is not a time, or no such day exists. {ADVICE}")


def _parse_clock(words: str) -> time:
    for clock_format in ("%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p", "%I:%M:%S%p"):
        with suppress(ValueError):
            return datetime.strptime(words.replace(" ", ""), clock_format).time()  # noqa: DTZ007
    raise ValueError(f"There is no such time of day. {ADVICE}")


def _parse_offset(words: str) -> tzinfo:
    if words in ("z", "utc", "gmt"):
        return UTC
    found = _OFFSET.fullmatch(words)
    if not found:
        # An abbreviation such as CST or IST stands for several zones.
        raise ValueError("The time zone is unclear. Give an offset, as in 2026-03-10T08:00:00+01:00.")
    offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
    return timezone(-offset if found["sign"] == "-" else offset)
