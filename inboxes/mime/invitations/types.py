"""What an invitation says."""

from dataclasses import dataclass
from datetime import date, datetime


@dataclass(frozen=True)
class Person:
    """The organiser of an event, or one of its attendees."""

    # In lower case and without "mailto:".
    address: str
    name: str = ""
    # An attendee's answer (PARTSTAT), such as "ACCEPTED" or "NEEDS-ACTION".
    status: str = ""
    # Whether the organiser asks this attendee for an answer.
    rsvp: bool = False


@dataclass(frozen=True)
class EventTime:
    # A date for an all-day event. A datetime is naive if it has no zone, or one that is unknown.
    value: datetime | date
    # The zone as the calendar names it (TZID), such as "W. Europe Standard Time". Empty for UTC.
    zone_name: str = ""


@dataclass(frozen=True)
class Event:
    uid: str
    # The organiser raises this with each change that attendees must answer again.
    sequence: int
    # Set if this is one occurrence of a series: the time at which the series has it.
    recurrence_id: EventTime | None
    title: str
    start: EventTime | None
    # For an all-day event, this is the day after the last.
    end: EventTime | None
    # The RRULE, such as "FREQ=WEEKLY;BYDAY=MO", and the occurrences that are left out of it.
    recurrence_rule: str
    excluded: tuple[EventTime, ...]
    location: str
    organiser: Person | None
    attendees: tuple[Person, ...]
    # "CONFIRMED", "TENTATIVE", "CANCELLED" or empty.
    status: str
    description: str
    # What an attendee wrote with an answer.
    comment: str


@dataclass(frozen=True)
class Invitation:
    # What the mail does with the events: "REQUEST", "CANCEL", "REPLY", "COUNTER" or "PUBLISH", or empty.
    method: str
    # There is at least one.
    events: tuple[Event, ...]
