"""Finds the calendars in a mail, and reads their events with icalendar."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from inboxes.mime import body, parts
from inboxes.mime.invitations.types import Event, EventTime, Invitation, Person
from integrations.lib.text import one_line

_TYPES = ("text/calendar", "application/ics", "text/x-vcalendar")
_MAX_CALENDARS = 4
_MAX_CHARACTERS = 500_000
_MAX_PROPERTIES = 5000
_MAX_OWN_ZONES = 2
# icalendar keeps each VTIMEZONE that it parses in a cache for the whole process, where one mail's zone
# would change the times in later mails. Under another name, it parses the component but does not keep it.
_ZONE_COMPONENT = "X-ZONE"
_VTIMEZONE = re.compile("VTIMEZONE", re.IGNORECASE)
# The parts that the rule for a clock change has. Other rules can take unlimited time to evaluate.
_ZONE_RULE_PARTS = {"FREQ", "INTERVAL", "BYMONTH", "BYDAY", "UNTIL", "WKST"}


def from_mail(raw: bytes) -> Invitation | None:
    """Return the invitation in a raw mail, or None if it has no event that can be read."""
    try:
        return from_parts(body.select_body(parts.read_parts(raw)).attachments)
    except parts.TooComplex:
        return None


def from_parts(attachments: list[parts.Part]) -> Invitation | None:
    """Return the events of the attachments that are calendars. The first one gives the method."""
    calendars = [
        part for part in attachments if part.type in _TYPES or part.filename.lower().endswith(".ics")
    ]
    # Google Calendar sends the same calendar twice.
    texts = dict.fromkeys(part.text.strip() for part in calendars[:_MAX_CALENDARS])
    found = [invitation for text in texts if (invitation := _read(text))]
    if not found:
        return None
    events = [event for other in found if other.method == found[0].method for event in other.events]
    return Invitation(found[0].method, tuple(dict.fromkeys(events)))


def _read(text: str) -> Invitation | None:
    if len(text) > _MAX_CHARACTERS:
        return None
    text = re.sub(r"\n++[ \t]", "", re.sub(r"\n\n++", "\n", text))  # Join the lines of each property.
    if text.count("\n") > _MAX_PROPERTIES:
        return None

    import icalendar

    text = re.sub(r"(?im)^(?:BEGIN|END)\b.*", lambda line: _VTIMEZONE.sub(_ZONE_COMPONENT, line[0]), text)
    # icalendar raises many kinds of errors for damaged files. Such a file stays a readable attachment.
    with suppress(Exception):
        # Pass bytes, because icalendar takes a string of one line for the path of a file to open.
        calendar = icalendar.Calendar.from_ical(text.encode(errors="replace"), multiple=True)[0]
        zones = _own_zones(calendar)
        if events := tuple(_event(event, zones) for event in calendar.walk("VEVENT")):
            return Invitation(_text(calendar, "METHOD").upper(), events)
    return None


def _own_zones(calendar: Any) -> dict[str, tzinfo]:
    """Return the zones that the calendar defines under names of its own, such as "Customized Time Zone"."""
    import icalendar

    zones = {}
    for component in calendar.walk(_ZONE_COMPONENT)[:_MAX_OWN_ZONES]:
        with suppress(Exception):
            changes = component.subcomponents
            rules = [rule for change in changes for rule in _values(change, "RRULE")]
            is_small = len(changes) <= 4 and len(rules) <= 4 and not any("RDATE" in each for each in changes)
            if is_small and all(_is_yearly(rule) for rule in rules):
                zone = icalendar.Timezone(TZID=component["TZID"])
                for change in changes:
                    change.pop("EXRULE", None)
                    zone.add_component(change)
                zones[str(component["TZID"])] = zone.to_tz(lookup_tzid=False)
    return zones


def _is_yearly(rule: Any) -> bool:
    """Return whether a rule gives one day in each year, such as the last Sunday in March."""
    if rule.keys() - _ZONE_RULE_PARTS or any(len(values) != 1 for values in rule.values()):
        return False
    is_one_day = re.fullmatch(r"(?:-1|\+?[1-4])[A-Z]{2}", str(rule["BYDAY"][0]))
    is_every_year = rule["FREQ"] == ["YEARLY"] and rule.get("INTERVAL", [1]) == [1]
    return bool(is_one_day) and is_every_year and 1 <= rule["BYMONTH"][0] <= 12


def _event(event: Any, zones: dict[str, tzinfo]) -> Event:
    start, end = _time(_first(event, "DTSTART"), zones), _time(_first(event, "DTEND"), zones)
    duration = _parsed(_first(event, "DURATION"), "dt")
    if start and not end and isinstance(duration, timedelta):
        with suppress(OverflowError):
            end = EventTime(start.value + duration, start.zone_name)
    sequence, rule = _first(event, "SEQUENCE"), _first(event, "RRULE")
    organiser = _first(event, "ORGANIZER")
    # There can be thousands of these, too many to look up in the calendar's own zones.
    excluded = [
        _time(day, {}, _parameter(days, "TZID"))
        for days in _values(event, "EXDATE")
        for day in _parsed(days, "dts") or []
    ]
    return Event(
        uid=_text(event, "UID", 1000),
        sequence=int(sequence) if isinstance(sequence, int) else 0,
        recurrence_id=_time(_first(event, "RECURRENCE-ID"), zones),
        title=_text(event, "SUMMARY"),
        start=start,
        end=end,
        recurrence_rule=one_line(rule.to_ical().decode()) if rule else "",
        excluded=tuple(day for day in excluded if day),
        location=_text(event, "LOCATION"),
        organiser=_person(organiser) if organiser else None,
        attendees=tuple(_person(attendee) for attendee in _values(event, "ATTENDEE")),
        status=_text(event, "STATUS").upper(),
        description=str(_first(event, "DESCRIPTION") or "").strip(),
        comment=_text(event, "COMMENT"),
    )


def _values(component: Any, name: str) -> list[Any]:
    """Return all values of a property. icalendar gives a list only if there are several."""
    values = component.get(name, [])
    return values if isinstance(values, list) else [values]


def _first(component: Any, name: str) -> Any:
    return next(iter(_values(component, name)), None)


def _parsed(value: Any, attribute: str) -> Any:
    """Return the parsed form of a value, or None if the value is missing or damaged."""
    try:
        return getattr(value, attribute, None)
    except ValueError:
        return None


def _text(component: Any, name: str, limit: int = 300) -> str:
    return one_line(str(_first(component, name) or ""), limit)


def _parameter(value: Any, name: str) -> str:
    return one_line(str(value.params.get(name, "")), 200)


def _person(value: Any) -> Person:
    # Apple's calendars put an id in the value, and the address in a parameter.
    address = str(value) if "@" in value else _parameter(value, "EMAIL")
    return Person(
        address=one_line(address, 330).lower().removeprefix("mailto:"),
        name=_parameter(value, "CN"),
        status=_parameter(value, "PARTSTAT").upper(),
        rsvp=_parameter(value, "RSVP").upper() == "TRUE",
    )


def _time(value: Any, zones: dict[str, tzinfo], zone_name: str = "") -> EventTime | None:
    time = _parsed(value, "dt")
    if not isinstance(time, date):
        return None
    zone_name = zone_name or _parameter(value, "TZID")
    # Finding an offset in such a zone takes a step for each year, so it is not done for far-off dates.
    if isinstance(time, datetime) and time.tzinfo is None and zone_name in zones and time.year < 2200:
        time = time.replace(tzinfo=zones[zone_name])
    return EventTime(time, zone_name)
