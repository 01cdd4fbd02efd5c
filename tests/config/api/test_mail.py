"""Approvals, suppressions, the log, usage and erasures."""

from base64 import b64encode
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.db.models import F
from django.utils import timezone

from activity.models import Activity, LogQuota
from email_tools.models import OutboundMessage
from email_tools.outbox.status import record_delivery_status
from email_tools.outbox.status_updates import status_transaction
from inboxes.models import Message
from tests.support.calls import ADA, BO, FROM, mail, refused
from tests.support.inprocess import logged, work


def test_a_waiting_mail_is_shown_whole(manager, new_agent):
    agent, content = new_agent(approval="outside_allowlist"), b64encode(b"Terms").decode()
    sent = {"to": ADA, "bcc": [BO], "subject": "Offer", "body_text": "Hi", "body_html": "<b>Hi</b>"}
    message_id = agent.send(**sent, attachments=[{"filename": "a.txt", "content": content}])["message_id"]
    agent.send()
    whole = manager.at("GET", f"approvals/{message_id.upper()}")
    assert whole | sent | {"agent": agent.name, "from": FROM, "outside_allowlist": [ADA, BO]} == whole
    assert whole["attachments"][0].pop("content") == content and whole["guard"] is None
    assert manager.items("approvals") == manager.items(f"approvals?agent={agent.name}") == [whole]
    assert manager.items("approvals?agent=other") == []


def test_the_mail_of_a_deleted_agent_no_longer_waits(manager, new_agent):
    agent = new_agent(approval="human")
    message_id = agent.send()["message_id"]
    manager.at("DELETE", f"agents/{agent.name}", 204)
    assert manager.items("approvals") == manager.items("usage") == []
    refused(manager.ask("POST", f"approvals/{message_id}", decision="approve"), 409, "conflict")
    assert (
        manager.items(f"activity?agent={agent.name}&type=email.approval_requested")[0]["agent"] == agent.name
    )


def test_the_guards_findings_are_shown(manager, new_agent):
    agent = new_agent(guard="hold", allowlist=["*"])
    agent.receive(mail())
    agent.subjects()
    agent.send(to=BO)
    assert manager.items("approvals")[0]["guard"] == {"recipients": [BO], "urls": [], "credentials": []}


def test_a_mail_is_decided_once(manager, new_agent, provider):
    agent = new_agent(approval="outside_allowlist")
    yes, no = (agent.send(to=ADA, subject=subject)["message_id"] for subject in ("Yes", "No"))
    assert manager.at("POST", f"approvals/{yes}", decision=" Approve")["status"] == "queued"
    assert manager.at("POST", f"approvals/{no}", decision="reject")["status"] == "cancelled"
    refused(manager.ask("POST", f"approvals/{no}", decision="approve"), 409, "conflict")
    work()
    assert [sent.subject for sent in provider.sent if ADA in sent.recipients] == ["Yes"]
    assert {logged(f"email.{type}")[0].actor for type in ("approved", "rejected")} == {
        "management key backend"
    }
    assert logged("email.rejected")[0].data["detail"] == "Rejected through the management API."
    for message_id in (yes, "no-id"):
        refused(manager.ask("GET", f"approvals/{message_id}"), 404, "not_found")
    assert list(manager.problems("POST", f"approvals/{yes}", decision="maybe")) == ["decision"]


def test_a_mail_that_changed_or_is_now_forbidden_keeps_waiting(manager, new_agent):
    agent = new_agent(approval="outside_allowlist")
    message_id = agent.send(to=ADA)["message_id"]
    path = f"approvals/{message_id}"
    version = manager.at("GET", path)["version"]
    OutboundMessage.objects.filter(uid=message_id).update(text="Edited")
    refused(manager.ask("POST", path, decision="approve", version=version), 409, "conflict")
    manager.at("PUT", f"suppressions/{ADA}", 201)
    assert ADA in manager.at("POST", path, 409, decision="approve")["error"]
    manager.at("DELETE", f"suppressions/{ADA}", 204)
    manager.at("POST", path, decision="approve", version=manager.at("GET", path)["version"])


def test_a_suppression_stops_mail_until_it_is_deleted(manager, new_agent):
    agent, address = new_agent(allowlist=["*"]), "ada/sales@example.org"
    made = manager.at("PUT", f"suppressions/{address.upper()}", 201, reason="She asked.")
    assert (made["address"], made["reason"]) == (address, "She asked.")
    assert [manager.at("PUT", f"suppressions/{address}")] == manager.items("suppressions") == [made]
    refused(agent.try_send(to=address), 403, "recipient_suppressed")
    manager.at("DELETE", f"suppressions/{address}", 204)
    agent.send(to=address)
    refused(manager.ask("DELETE", f"suppressions/{address}"), 404, "not_found")
    assert list(manager.problems("PUT", "suppressions/nobody")) == ["address"]
    assert [entry.actor for entry in logged("settings.changed")[-2:]] == ["management key backend"] * 2


@pytest.mark.every_database
def test_the_log_is_filtered(manager, new_agent):
    def types(**filters):
        return [entry["type"] for entry in manager.items(f"activity?{urlencode(filters)}")]

    agent, other = new_agent(), new_agent()
    for one in (agent, other):
        one.send()
        one.receive(mail())
    middle = timezone.now().isoformat()
    work()
    assert types(agent=agent.name.upper()) == ["email.sent", "email.queued"]
    assert types(agent=agent.name, before=middle) == ["email.queued"]
    assert types(since=middle) == types(type="Email.Sent", since="1h") == ["email.sent"] * 2
    assert types(agent="nobody") == []
    assert len(manager.items(f"activity?since={middle}")) == 2  # With the + of its offset not escaped.
    [entry] = manager.items(f"activity?inbox={agent.name}")
    assert (entry["inbox"], entry["agent"], entry["data"]["from"]) == (agent.name, None, ADA)
    assert list(manager.problems("GET", "activity?type=sent&since=soon")) == ["since", "type"]


@pytest.mark.every_database
def test_usage_counts_each_agents_own_mail(manager, new_agent):
    agent, idle = new_agent(allowlist=[ADA, BO], approval="human"), new_agent()
    manager.at("PUT", "agents/second", 201, owner_email=ADA, inboxes=[agent.name, idle.name])
    message_id = agent.send(to=[ADA, BO])["message_id"]
    agent.send()
    manager.at("POST", f"approvals/{message_id}", decision="approve")
    agent.try_send(to="stranger@example.org")
    for one in (agent, agent, idle):
        one.receive(mail())
    work()
    with status_transaction() as updates:
        [sent] = updates.lock(OutboundMessage.objects.filter(uid=message_id))
        for recipient in (ADA, BO):
            record_delivery_status(updates, sent, "bounced", recipient)

    nothing = {"sent": 0, "received": 0, "refused": 0, "bounced": 0}
    assert manager.items("usage") == [
        {"agent": "second", **nothing, "received": 3},
        {"agent": idle.name, **nothing, "received": 1},
        {"agent": agent.name, "sent": 1, "received": 2, "refused": 1, "bounced": 1},
    ]
    assert manager.items(f"usage?agent={agent.name}&before=1h") == [{"agent": agent.name, **nothing}]
    assert manager.items("usage?agent=nobody") == []


@pytest.mark.every_database
def test_usage_counts_the_refusals_that_the_log_leaves_out(manager, new_agent):
    def count(period=""):
        return manager.items(f"usage?{period}")[0]["refused"]

    agent = new_agent()
    for _ in range(25):
        agent.try_send(to=ADA)
    assert count() == 25 > len(logged("email.refused"))
    Activity.objects.update(at=F("at") - timedelta(hours=2))
    LogQuota.objects.update(hour_started_at=F("hour_started_at") - timedelta(hours=2))
    agent.try_send(to=ADA)
    assert (count("before=1h"), count("since=1h")) == (25, 1)


@pytest.mark.every_database
def test_an_erasure_removes_the_mail_but_does_not_change_the_bill(manager, new_agent):
    agent = new_agent(allowlist=[ADA])
    agent.receive(mail("Goes"))
    agent.receive(mail("Stays", sender=BO))
    agent.send(to=ADA)
    work()
    before = manager.items("usage")
    assert manager.at("POST", "erasures", 202, address=ADA.upper()) == {"ok": True}
    assert logged("settings.changed")[-1].actor == "management key backend"
    work()
    assert agent.subjects() == ["Stays"]
    assert manager.items("usage") == before
    assert list(manager.problems("POST", "erasures", address="nobody")) == ["address"]


def test_a_reply_in_a_deleted_inbox_cannot_be_approved(manager, new_agent):
    agent = new_agent(allowlist=[ADA], approval="human")
    agent.receive(mail())
    message_id = agent.call("reply_email", id=str(Message.objects.get().uid), body_text="Hi")["message_id"]
    manager.at("DELETE", f"inboxes/{agent.name}", 204)
    assert "deleted" in manager.at("POST", f"approvals/{message_id}", 409, decision="approve")["error"]
