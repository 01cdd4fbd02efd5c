import base64
from email import message_from_bytes, policy

import pytest

from inboxes import access
from inboxes.models import Message
from tests.support.calls import ADA, BO, FROM, mail, refused
from tests.support.inprocess import work
from tests.support.threads import AUTOMATED

EVENT = [
    "UID:visit@example.org", "SEQUENCE:3", "SUMMARY:Visit\\, with Zoë", f"ORGANIZER;CN=Bo:mailto:{BO}",
    "DTSTART;TZID=W. Europe Standard Time:20260319T143000", f"ATTENDEE;RSVP=TRUE:mailto:{ADA}",
]  # fmt: skip


def invite(agent, *events, method="REQUEST"):
    """Store an invitation that Ada's server sent for Bo, and return its id."""
    lines = [line for event in events for line in ("BEGIN:VEVENT", *event, "END:VEVENT")]
    calendar = "\r\n".join(["BEGIN:VCALENDAR", f"METHOD:{method}", *lines, "END:VCALENDAR"])
    agent.receive(mail("Visit", files={"invite.ics": calendar}, **AUTOMATED))
    return str(Message.objects.latest("pk").uid)


def sent_calendar(provider):
    """Return the content type and the unfolded lines of the only file of the only mail."""
    work()
    [sent] = provider.sent
    [file] = sent.payload.get("Attachments") or sent.payload["attachments"]
    content = base64.b64decode(file.get("Content") or file["content"]).decode()
    return file.get("ContentType") or file["content_type"], content.replace("\r\n ", "").split("\r\n")


@pytest.mark.parametrize(
    ("rsvp", "status"), [("accept", "ACCEPTED"), (" Decline", "DECLINED"), ("tentative", "TENTATIVE")]
)
def test_the_organiser_gets_an_itip_reply(agent, provider, rsvp, status):
    invitation = invite(agent, [*EVENT, f"ATTENDEE:MAILTO:{FROM.upper()}"])
    assert agent.call("reply_email", id=invitation, rsvp=rsvp)["to"] == BO
    assert agent.call("reply_email", id=invitation, rsvp=rsvp)["duplicate"] is True
    content_type, lines = sent_calendar(provider)
    assert content_type == "text/calendar; method=REPLY; charset=UTF-8"
    assert set(lines) >= {
        "VERSION:2.0", "METHOD:REPLY", "UID:visit@example.org", "SEQUENCE:3", f"ORGANIZER:mailto:{BO}",
        "DTSTART:20260319T133000Z", "SUMMARY:Visit\\, with Zoë",
    }  # fmt: skip
    assert [line for line in lines if "ATTENDEE" in line] == [f"ATTENDEE;PARTSTAT={status}:mailto:{FROM}"]
    assert any(line.startswith("DTSTAMP:") and line.endswith("Z") for line in lines)


def test_it_answers_for_the_invited_address_and_the_one_occurrence(new_agent, provider):
    agent = new_agent(inbox={"address": "desk@example.com"}, allowlist=[BO])
    occurrence = "RECURRENCE-ID;TZID=Europe/Berlin:20260319T100000"
    invitation = invite(agent, [*EVENT, occurrence, "ATTENDEE:mailto:desk@example.com"])
    action = agent.call("confirm_action", tool="reply_email", arguments={"id": invitation, "rsvp": "accept"})
    agent.call("commit_action", action_id=action["action_id"])
    assert set(sent_calendar(provider)[1]) >= {
        "RECURRENCE-ID:20260319T090000Z",
        f'ATTENDEE;PARTSTAT=ACCEPTED;SENT-BY="mailto:{FROM}":mailto:desk@example.com',
    }


def test_a_series_is_answered_as_a_whole_and_the_sandbox_keeps_the_method(new_agent):
    agent = new_agent({"provider": "sandbox"}, allowlist=[BO])
    organiser = new_agent(inbox={"address": BO})
    invitation = invite(agent, [*EVENT, "RECURRENCE-ID:20260326T133000Z"], [*EVENT, "RRULE:FREQ=WEEKLY"])
    agent.call("reply_email", id=invitation, rsvp="accept")
    work()
    raw = access.raw(Message.objects.get(inbox=organiser.inbox))
    [part] = message_from_bytes(raw, policy=policy.default).iter_attachments()
    assert part.get_param("method") == "REPLY"
    assert part.get_content().count("BEGIN:VEVENT") == 1 and "RECURRENCE-ID" not in part.get_content()


def test_what_asks_for_no_answer_gets_none_and_the_organiser_is_checked(new_agent):
    agent = new_agent(allowlist=[ADA])
    for invitation in (
        invite(agent, EVENT, method="CANCEL"),
        invite(agent, EVENT[:3]),
        invite(agent, EVENT[1:]),
    ):
        response = agent.post("reply_email", id=invitation, rsvp="accept")
        assert "rsvp" in refused(response, 400, "invalid_arguments")["fields"]
    response = agent.post("reply_email", id=invite(agent, EVENT), rsvp="accept")
    assert refused(response, 403, "recipient_not_allowed")["rejected_to"] == [BO]
