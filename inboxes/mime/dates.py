"""The Date header, as mailers really write it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from integrations.lib.text import one_line

# Beside the American ones that Python knows. IST, which has three meanings, is taken to be UTC.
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
_USUAL = re.compile(r"(?:\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d:[0-5]\d [+-]\d{4}")
_CLOCK = re.compile(
    r"(?<![\d.:+-])(\d\d?)([:.])(\d\d)(?:\2(\d\d)(?:[.,]\d+)?)?(?![\d.])(?: ?([AP])\.?M\b\.?)?"
    r"(?: ?(?:GMT|UTC?)? ?([+-])(\d\d?):?(\d\d)?(?!\d)| ?([A-Z]{1,4})\b)?",
    re.IGNORECASE,
)


def parse(value: str) -> datetime | None:
    """In UTC, which a date with no zone is taken to be."""
    value = one_line(value, 100)
    if not _USUAL.match(value):
        value = _CLOCK.sub(_usual_clock, re.sub(r"\([^)]*\)|\bat ", "", value), count=1).strip()
    for read in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError, IndexError, TypeError):
            found = read(value)
            if found.year < 200:  # Mailers of the year 2000 counted from 1900.
                found = found.replace(year=found.year + 1900)
            if 1900 < found.year < 9000:
                return found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
    return None


def _usual_clock(found: re.Match[str]) -> str:
    hour, _, minute, second, half, sign, zone_hours, zone_minutes, name = found.groups("")
    hours = int(hour) % 12 + 12 * (half in "Pp") if half and int(hour) <= 12 else int(hour)
    zone = f"{sign}{int(zone_hours):02}{zone_minutes or '00'}" if sign else _ZONES.get(name.upper(), name)
    zone = "+0000" if zone.upper() in ("Z", "UTC", "GMT") else zone
    return f"{hours:02}:{minute}:{min(int(second or 0), 59):02} {zone}"
