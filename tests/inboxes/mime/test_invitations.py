"""Calendar invitations, as calendar programs write them."""

from datetime import UTC, datetime

import pytest

from inboxes.mime import invitations
from inboxes.mime.invitations import EventTime, Person
from tests.inboxes.mime.mails import HEAD, multipart, names, part, read

START = "DTSTART:20260319T133000Z"
STARTS = "Start: 2026-03-19 13:30 (UTC)"


def calendar(*lines, method="REQUEST", zone=""):
    event = "\n".join(["BEGIN:VEVENT", "UID:u1", "SUMMARY:Visit", *lines, "END:VEVENT"])
    return f"BEGIN:VCALENDAR\nMETHOD:{method}\n{zone}{event}\nEND:VCALENDAR\n"


def own_zone(winter, summer, rule="FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU"):
    return (
        "BEGIN:VTIMEZONE\nTZID:Customized Time Zone\n"
        f"BEGIN:STANDARD\nDTSTART:16010101T030000\nTZOFFSETFROM:{summer}\nTZOFFSETTO:{winter}\n"
        f"RRULE:{rule};BYMONTH=10\nEND:STANDARD\n"
        f"BEGIN:DAYLIGHT\nDTSTART:16010101T020000\nTZOFFSETFROM:{winter}\nTZOFFSETTO:{summer}\n"
        f"RRULE:{rule};BYMONTH=3\nEND:DAYLIGHT\nEND:VTIMEZONE\n"
    )


def shown(text):
    return read(part("text/calendar", text)).text


EVENTS = {
    "Exchange": (
        calendar(
            "DTSTART;TZID=W. Europe Standard Time:20260701T100000",
            "LOCATION;LANGUAGE=en-US:Room 1\\, nor\n th wing",
            'ORGANIZER;CN="Roth, Lena":MAILTO:Lena@example.org',
        ),
        "Start: 2026-07-01 10:00 (W. Europe Standard Time, Europe/Berlin, UTC+02:00)\n"
        "Where: Room 1, north wing\nOrganiser: Roth, Lena <lena@example.org>",
    ),
    "a duration": (
        calendar("DTSTART;TZID=Asia/Tokyo:20260319T100000", "DURATION:PT90M"),
        "Start: 2026-03-19 10:00 (Asia/Tokyo, UTC+09:00)\nEnd: 2026-03-19 11:30 (Asia/Tokyo, UTC+09:00)",
    ),
    "no zone": (calendar("DTSTART:20260319T100000"), "Start: 2026-03-19 10:00 (local time)"),
    "one day": (
        calendar("DTSTART;VALUE=DATE:20260319", "DTEND;VALUE=DATE:20260320"),
        "Start: 2026-03-19 (all day)",
    ),
    "two days": (
        calendar("DTSTART;VALUE=DATE:20260319", "DTEND;VALUE=DATE:20260321"),
        "Start: 2026-03-19 (all day)\nEnd: 2026-03-20 (all day)",
    ),
    "a series": (
        calendar(START, "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TH;COUNT=6", "EXDATE:20260402T133000Z"),
        f"{STARTS}\nRepeats: every 2 weeks on Monday, Thursday, 6 times\nExcept: 2026-04-02 13:30 (UTC)",
    ),
    "a rare rule": (
        calendar(START, "RRULE:FREQ=MONTHLY;BYDAY=3TH"),
        f"{STARTS}\nRepeats: FREQ=MONTHLY;BYDAY=3TH",
    ),
    "an update": (calendar(START, "SEQUENCE:2"), f"Status: Updated\n{STARTS}"),
    "a cancelled occurrence": (
        calendar(START, "RECURRENCE-ID:20260319T133000Z", method="CANCEL"),
        f"Status: Cancelled\n{STARTS}\nOnly the occurrence of: 2026-03-19 13:30 (UTC)",
    ),
    "a reply": (
        calendar("ATTENDEE;PARTSTAT=DECLINED;CN=Bo:mailto:bo@example.org", "COMMENT:Away", method="REPLY"),
        "Status: declined by Bo <bo@example.org>\nComment: Away",
    ),
    "an alarm": (calendar(START, "BEGIN:VALARM", "DESCRIPTION:Reminder", "END:VALARM"), STARTS),
    "damaged values": (calendar(START, "DTEND:soon", "SEQUENCE:x", "no colon", "ORGANIZER:"), STARTS),
    "a damaged rule": (calendar(START, "RRULE:FREQ=OFTEN"), f"{STARTS}\nRepeats: FREQ=OFTEN"),
}


@pytest.mark.parametrize("kind", EVENTS)
def test_an_event_is_described(kind):
    text, expected = EVENTS[kind]
    assert shown(text) == f"Event: Visit\n{expected}"


def test_the_zone_of_one_mail_does_not_change_the_next():
    start = "DTSTART;TZID=Customized Time Zone:20260701T100000"
    assert shown(calendar(start, zone=own_zone("+0100", "+0200"))).endswith("UTC+02:00)")
    assert shown(calendar(start, zone=own_zone("-0500", "-0400"))).endswith("UTC-04:00)")
    endless = own_zone("+0100", "+0200", rule="FREQ=SECONDLY;BYDAY=-1SU")
    assert shown(calendar(start, zone=endless)).endswith("10:00 (Customized Time Zone)")


def test_google_calendars_two_copies_are_shown_once_below_the_note():
    versions = multipart("alternative", part("text/plain", "Hello"), part("text/calendar", calendar(START)))
    mail = read(multipart("mixed", versions, part("application/ics; name=invite.ics", calendar(START))))
    assert mail.text == mail.new_text == f"Hello\n\nEvent: Visit\n{STARTS}"
    assert names(mail) == ["invitation.ics", "invite.ics"]


@pytest.mark.parametrize(
    "note",
    ["word " * 1000, "Yes.\n\nOn Mon, Mar 9, 2026 at 4:12 PM Bo <bo@example.com> wrote:\n> Come?"],
    ids=["long", "quoting"],
)
def test_the_event_is_in_the_new_text_whatever_the_note(note):
    mail = read(multipart("alternative", part("text/plain", note), part("text/calendar", calendar(START))))
    assert mail.new_text.endswith(STARTS) and len(mail.new_text) <= 2000


def test_the_description_stands_in_for_a_missing_note():
    assert shown(calendar("DESCRIPTION:Bring\\nboots")) == "Bring\nboots\n\nEvent: Visit"


def test_a_damaged_calendar_is_only_an_attachment():
    mail = read(multipart("mixed", part("text/plain", "Hello"), part("text/calendar", "BEGIN:VCALENDAR\nx")))
    assert (mail.text, names(mail)) == ("Hello", ["invitation.ics"])


def test_a_calendar_is_never_taken_for_a_path(tmp_path):
    path = tmp_path / "private.ics"
    path.write_text(calendar(START))
    assert shown(str(path)) == ""


def test_the_fields_that_an_answer_needs():
    text = calendar(
        "SEQUENCE:3",
        "RECURRENCE-ID:20260319T133000Z",
        "ORGANIZER;EMAIL=lena@example.org:/123/principal/",
        "ATTENDEE;RSVP=TRUE;PARTSTAT=NEEDS-ACTION:mailto:Agent@example.com",
    )
    invitation = invitations.from_mail(HEAD + part("text/calendar", text))
    [event] = invitation.events
    assert (invitation.method, event.uid, event.sequence) == ("REQUEST", "u1", 3)
    assert event.recurrence_id == EventTime(datetime(2026, 3, 19, 13, 30, tzinfo=UTC))
    assert event.organiser == Person("lena@example.org")
    assert event.attendees == (Person("agent@example.com", status="NEEDS-ACTION", rsvp=True),)
    assert invitations.from_mail(HEAD + part("text/plain", "Hello")) is None
