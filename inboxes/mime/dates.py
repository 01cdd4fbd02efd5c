"""Parses the Date header, including the non-standard forms that real mailers write."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from integrations.lib.text import one_line

# Python knows only the American zone names. IST is left out because it has three meanings, so it is read as
# UTC.
_ZONES = {
    name: offset
    for offset, names in {
        "+0100": "CET MET MEZ BST WEST WAT",
        "+0200": "CEST MEST MESZ EET SAST",
        "+0300": "EEST MSK EAT",
        "+0800": "HKT SGT AWST",
        "+0900": "JST KST",
        "+1000": "AEST",
        "+1100": "AEDT",
        "+1200": "NZST",
        "+1300": "NZDT",
        "-0300": "BRT",
        "-0800": "AKDT",
        "-0900": "AKST",
        "-1000": "HST",
    }.items()
    for name in names.split()
}
# The form of RFC 5322, which needs no repair: "Tue, 10 Mar 2026 15:04:05 +0000".
_STANDARD_DATE = re.compile(r"(?:\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d:[0-5]\d [+-]\d{4}")
_TIME_AND_ZONE = re.compile(
    # Hours, minutes and optional seconds, separated by colons or by dots, then perhaps AM or PM. The
    # look-arounds keep it from matching within a date such as 10.03.2026, or within an offset.
    r"(?<![\d.:+-])(\d\d?)([:.])(\d\d)(?:\2(\d\d)(?:[.,]\d+)?)?(?![\d.])(?: ?([AP])\.?M\b\.?)?"
    # An optional zone: an offset ("+01:00", "GMT+1") or a name ("CET").
    r"(?: ?(?:GMT|UTC?)? ?([+-])(\d\d?):?(\d\d)?(?!\d)| ?([A-Z]{1,4})\b)?",
    re.IGNORECASE,
)


def parse(value: str) -> datetime | None:
    """Return the date in UTC, or None if it cannot be read. A date with no zone is taken to be in UTC."""
    value = one_line(value, 100)
    if not _STANDARD_DATE.match(value):
        # Drop comments, and the "at" of "March 10, 2026 at 3:04 PM".
        value = re.sub(r"\([^)]*\)|\bat ", "", value)
        value = _TIME_AND_ZONE.sub(_standard_time, value, count=1).strip()
    for read in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError, IndexError, TypeError):
            found = read(value)
            if found.year < 200:  # Mailers with the year 2000 bug count years from 1900.
                found = found.replace(year=found.year + 1900)
            if 1900 < found.year < 9000:
                return found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
    return None


def _standard_time(found: re.Match[str]) -> str:
    """Rewrite a match of `_TIME_AND_ZONE` in the form "15:04:05 +0100"."""
    hour, _, minute, second, am_or_pm, sign, zone_hours, zone_minutes, zone_name = found.groups("")
    hours = int(hour)
    if am_or_pm and hours <= 12:
        hours %= 12
        if am_or_pm in ("P", "p"):
            hours += 12
    seconds = min(int(second or 0), 59)  # datetime has no leap seconds.
    if sign:
        zone = f"{sign}{int(zone_hours):02}{zone_minutes or '00'}"
    elif zone_name.upper() in ("Z", "UTC", "GMT"):
        zone = "+0000"
    else:
        zone = _ZONES.get(zone_name.upper(), zone_name)
    return f"{hours:02}:{minute}:{seconds:02} {zone}"
