"""Answers a calendar invitation with an iTIP REPLY (RFC 5546, section 3.2.3), sent by mail (RFC 6047)."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from django.utils import timezone

from email_tools.outbox import reply_recipients
from email_tools.outbox.attachments import Given
from inboxes import access
from inboxes.mime import invitations
from inboxes.mime.invitations import Event, EventTime, Person
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib import addresses
from integrations.lib.errors import invalid

# The PARTSTAT of each answer.
STATUSES = {"accept": "ACCEPTED", "decline": "DECLINED", "tentative": "TENTATIVE"}
_IN_WORDS = {"accept": "Accepted", "decline": "Declined", "tentative": "Tentatively accepted"}
# RFC 6047 requires the method here too. Without it, calendars treat the part as an ordinary file.
_CONTENT_TYPE = "text/calendar; method=REPLY; charset=UTF-8"


@dataclass(frozen=True)
class Rsvp:
    organiser: str
    # The mail's text, if the caller gives none.
    text: str
    file: Given


def answer(caller: Caller, original: Message, response: str) -> Rsvp:
    """Answer the invitation in a received mail, or raise `invalid_arguments` if it has none to answer."""
    events = _events_to_answer(original)
    first = events[0]
    if not first.uid or first.organiser is None or not first.organiser.address:
        raise invalid({"rsvp": ["That invitation has no organiser or no UID, so it cannot be answered."]})
    [organiser] = reply_recipients.usable([first.organiser.address], "rsvp")

    sender = addresses.parse(caller.agent.sends_from)
    attendee = _attendee(first, sender, reply_recipients.own_addresses(caller, original))
    content = _calendar(events, organiser, attendee, sender, STATUSES[response])
    text = f"{_IN_WORDS[response]}: {first.title or 'your invitation'}"
    return Rsvp(organiser, text, Given("invite.ics", _CONTENT_TYPE, "", content))


def _events_to_answer(original: Message) -> list[Event]:
    """Return the event or the whole series, or else the single occurrences that we are invited to."""
    invitation = invitations.from_mail(access.raw(original))
    if invitation is None:
        raise invalid({"rsvp": ["That mail holds no invitation. Give the id of the mail that does."]})
    if invitation.method not in ("REQUEST", ""):
        raise invalid({"rsvp": ["That calendar asks for no answer: it is a cancellation, reply or notice."]})
    # All events in a REPLY must have the same UID.
    events = [event for event in invitation.events if event.uid == invitation.events[0].uid]
    series = [event for event in events if event.recurrence_id is None]
    return series[:1] or events


def _attendee(event: Event, sender: str, own: set[str]) -> Person:
    """Find us among the attendees, because the organiser's calendar matches an answer by that address.

    If we were invited through a group, we are not listed, and answer under our From address.
    """
    ours = [one for one in event.attendees if reply_recipients.is_own(addresses.comparable(one.address), own)]
    for person in ours:
        if person.address == sender:
            return person
    return ours[0] if ours else Person(sender)


def _calendar(events: list[Event], organiser: str, attendee: Person, sender: str, status: str) -> bytes:
    import icalendar

    parameters = {"PARTSTAT": status}
    if attendee.name:
        parameters["CN"] = attendee.name
    if attendee.address != sender:
        parameters["SENT-BY"] = f"mailto:{sender}"

    calendar = icalendar.Calendar()
    calendar.add("PRODID", "-//Mailward//EN")
    calendar.add("VERSION", "2.0")
    calendar.add("METHOD", "REPLY")
    for event in events:
        reply = icalendar.Event()
        reply.add("UID", event.uid)
        reply.add("SEQUENCE", event.sequence)
        reply.add("DTSTAMP", timezone.now())
        reply.add("ORGANIZER", f"mailto:{organiser}")
        reply.add("ATTENDEE", f"mailto:{attendee.address}", parameters=parameters)
        reply.add("SUMMARY", event.title)
        _add_time(reply, "RECURRENCE-ID", event.recurrence_id)
        _add_time(reply, "DTSTART", event.start)
        _add_time(reply, "DTEND", event.end)
        calendar.add_component(reply)
    return bytes(calendar.to_ical())


def _add_time(component: Any, name: str, time: EventTime | None) -> None:
    """Write a time in UTC if its zone is known, so that the calendar needs no VTIMEZONE."""
    if time is None:
        return
    if isinstance(time.value, datetime) and time.value.tzinfo:
        with suppress(OverflowError):
            component.add(name, time.value.astimezone(UTC))
    else:
        component.add(name, time.value, parameters={"TZID": time.zone_name} if time.zone_name else {})
