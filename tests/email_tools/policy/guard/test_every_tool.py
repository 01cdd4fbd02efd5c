"""Walks the tools with a marker in every field of two mails. No marker may come out unrecorded."""

import json
from types import SimpleNamespace

import pytest

from email_tools.models import Audience, OutboundMessage
from email_tools.policy.guard.people import people_on
from email_tools.tools import registry
from email_tools.tools.check_email import CheckEmail
from inboxes.models import Message
from integrations.auth.credentials import Caller
from tests.email_tools.policy.guard.assistant import forget
from tests.support.calls import OWNER, mail

RECEIVED, SENT = "zebra", "walrus"


def frozen(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


# For each tool: calls that show part of a marked mail. A new tool must be added here.
CALLS = {
    "send_email": lambda ids: [
        {"to": OWNER, "subject": "A", "body_text": "A", "attachments": [{"id": ids.file}]},
        {"to": OWNER, "subject": "B", "body_text": "B", "in_reply_to_inbound_id": ids.received},
        ids.sent_arguments,
    ],
    "reply_email": lambda ids: [
        {"id": one, "body_text": "Hello", "all": True, "draft": True} for one in ids.all
    ],
    "forward_email": lambda ids: [{"id": one, "to": OWNER} for one in ids.all],
    "check_email_status": lambda ids: [{"message_id": ids.sent}],
    "cancel_email": lambda ids: [{"message_id": ids.sent}],
    "confirm_action": lambda ids: [
        frozen("cancel_email", message_id=ids.sent),
        *(frozen("forward_email", id=one, to=OWNER) for one in ids.all),
    ],
    "commit_action": lambda ids: [{"action_id": ids.action}] * 2,
    "check_email": lambda ids: [{}, {"search": RECEIVED}, {"query": RECEIVED}],
    "read_email": lambda ids: [{"id": ids.received}],
    "read_attachment": lambda ids: [{"id": ids.file}],
    "list_threads": lambda ids: [{}, {"search": SENT}, {"preview_chars": 0}],
    "read_thread": lambda ids: [{"id": one} for one in ids.all],
    "update_thread": lambda ids: [{"id": one, "unread": True} for one in ids.all],
    "wait_for_email": lambda ids: [{"timeout_seconds": 0, "mark_read": False}],
}


@pytest.fixture
def marked(new_agent):
    agent = new_agent(key={"issues_tokens": True}, allowlist=["*"], guard="hold", hourly_limit=100)
    people = {name: f"{RECEIVED}-{name}@example.org" for name in ("To", "Cc", "Reply_To")}
    sender, files = f"{RECEIVED} <{RECEIVED}@example.org>", {f"{RECEIVED}.txt": RECEIVED}
    agent.receive(mail(RECEIVED, RECEIVED, sender, files, Message_ID=f"<{RECEIVED}@example.org>", **people))
    arguments = {name: f"{SENT}-{name}@example.org" for name in ("to", "cc", "bcc", "reply_to")}
    arguments |= {"subject": SENT, "body_text": SENT, "send_in": "1h"}
    sent = agent.call("send_email", **arguments)
    received = Message.objects.get()
    action = agent.call("confirm_action", **frozen("forward_email", id=str(received.uid), to="a@example.org"))
    return agent, SimpleNamespace(
        received=str(received.uid),
        sent=sent["message_id"],
        file=f"{received.uid}-1",
        all=[str(received.uid), str(received.thread_id), sent["message_id"], sent["thread_id"]],
        action=action["action_id"],
        sent_arguments=arguments,
    )


def unrecorded(agent, ids, response):
    """Return the markers in the response that the key could now send to someone who was not on their mail."""
    audience, body = Audience.objects.get(), response.content.decode()
    mails = {RECEIVED: Message.objects.get(uid=ids.received), SENT: OutboundMessage.objects.get(uid=ids.sent)}
    assert audience.has_read or any(marker in body for marker in mails), "This call shows nothing."
    return [
        marker
        for marker, one in mails.items()
        if marker in body and not (audience.has_read and set(audience.addresses) <= people_on(one))
    ]


def test_every_tool_is_listed():
    assert set(CALLS) == set(registry.TOOLS)


@pytest.mark.parametrize("tool", CALLS)
def test_no_marker_comes_out_without_a_record(marked, tool):
    agent, ids = marked
    for arguments in CALLS[tool](ids):
        forget(agent)
        response = agent.post(tool, **arguments)
        assert response.status_code in (200, 409), response.content
        assert unrecorded(agent, ids, response) == [], json.dumps(arguments)


def test_a_download_is_recorded(marked):
    agent, ids = marked
    forget(agent)
    response = agent.api("GET", f"/api/v1/attachments/{ids.file}")
    assert RECEIVED in response.content.decode() and unrecorded(agent, ids, response) == []


def test_the_walk_catches_a_tool_that_declares_nothing(marked, monkeypatch):
    agent, ids = marked
    forget(agent)
    monkeypatch.setattr(Caller, "show", lambda self, mails: None)
    assert unrecorded(agent, ids, agent.post(CheckEmail.name)) == [RECEIVED]
