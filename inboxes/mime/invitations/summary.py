"""Describes an invitation in a few lines of text."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from inboxes.mime.invitations.types import Event, EventTime, Invitation, Person

MAX_EVENTS = 5
_MAX_LISTED = 10
_ANSWERS = {
    "ACCEPTED": "accepted",
    "DECLINED": "declined",
    "TENTATIVE": "tentatively accepted",
    "DELEGATED": "delegated",
}
_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_WEEKDAYS = {
    "MO": "Monday", "TU": "Tuesday", "WE": "Wednesday", "TH": "Thursday", "FR": "Friday",
    "SA": "Saturday", "SU": "Sunday",
}  # fmt: skip


def describe(invitation: Invitation) -> str:
    """Return a paragraph for each event, with its title, time, place and organiser."""
    paragraphs = [_describe_event(event, invitation.method) for event in invitation.events[:MAX_EVENTS]]
    if len(invitation.events) > MAX_EVENTS:
        paragraphs.append(f"[The attached calendar has {len(invitation.events)} events in all.]")
    return "\n\n".join(paragraphs)


def _describe_event(event: Event, method: str) -> str:
    fields = {
        "Event": event.title or "(no title)",
        "Status": _status(event, method),
        "Start": _time(event.start),
        "End": _end(event),
        "Repeats": _rule(event.recurrence_rule),
        "Except": ", ".join(_time(day) for day in event.excluded[:_MAX_LISTED])
        + (" and more" if len(event.excluded) > _MAX_LISTED else ""),
        "Only the occurrence of": _time(event.recurrence_id),
        "Where": event.location,
        "Organiser": _person(event.organiser) if event.organiser else "",
        "Comment": event.comment,
    }
    return "\n".join(f"{label}: {value}" for label, value in fields.items() if value)


def _status(event: Event, method: str) -> str:
    if method == "REPLY":
        answered = [person for person in event.attendees if person.status in _ANSWERS]
        return ", ".join(
            f"{_ANSWERS[person.status]} by {_person(person)}" for person in answered[:_MAX_LISTED]
        )
    if method == "CANCEL" or event.status == "CANCELLED":
        return "Cancelled"
    if method == "COUNTER":
        return "A change is proposed"
    if method == "DECLINECOUNTER":
        return "The proposed change is declined"
    if event.status == "TENTATIVE":
        return "Tentative"
    return "Updated" if method == "REQUEST" and event.sequence > 0 else ""


def _person(person: Person) -> str:
    if person.name and person.address and person.name.lower() != person.address:
        return f"{person.name} <{person.address}>"
    return person.address or person.name


def _end(event: Event) -> str:
    if event.end is None or isinstance(event.end.value, datetime):
        return _time(event.end)
    # An all-day event ends on the day after its last, which a reader would take for one day more.
    if event.end.value == date.min:
        return ""
    last_day = event.end.value - timedelta(days=1)
    if event.start and last_day.toordinal() <= event.start.value.toordinal():
        return ""
    return _time(EventTime(last_day))


def _time(time: EventTime | None) -> str:
    if time is None:
        return ""
    value = time.value
    if not isinstance(value, datetime):
        return f"{value.isoformat()} (all day)"
    zone = [time.zone_name] if time.zone_name else []
    if isinstance(value.tzinfo, ZoneInfo):  # The usual name of a Windows zone.
        zone.append(value.tzinfo.key)
    if offset := value.strftime("%z"):
        zone.append("UTC" if offset == "+0000" else f"UTC{offset[:3]}:{offset[3:5]}")
    return f"{value.date().isoformat()} {value:%H:%M} ({', '.join(dict.fromkeys(zone)) or 'local time'})"


def _rule(rule: str) -> str:
    """Put a common recurrence rule into words. Any other is shown as it is written."""
    parts = dict(part.partition("=")[::2] for part in rule.split(";"))
    unit = _UNITS.get(parts.get("FREQ", ""))
    days = parts["BYDAY"].split(",") if "BYDAY" in parts else []
    has_other_parts = parts.keys() - {"FREQ", "INTERVAL", "BYDAY", "COUNT", "UNTIL", "WKST"}
    if not unit or has_other_parts or any(day not in _WEEKDAYS for day in days):
        return rule
    interval = parts.get("INTERVAL", "1")
    words = parts["FREQ"].lower() if interval == "1" else f"every {interval} {unit}s"
    if days:
        words += " on " + ", ".join(_WEEKDAYS[day] for day in days)
    if "COUNT" in parts:
        words += f", {parts['COUNT']} times"
    if until := parts.get("UNTIL"):
        words += f", until {until[:4]}-{until[4:6]}-{until[6:8]}"
        if until.endswith("Z"):
            words += f" {until[9:11]}:{until[11:13]} (UTC)"
    return words
