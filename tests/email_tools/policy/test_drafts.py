"""A draft waits for a person, and may name whomever a person could approve."""

import pytest

from email_tools.models import OutboundMessage, Suppression
from email_tools.policy import approvals
from integrations.models import Agent
from tests.support.calls import ADA, BO, OWNER, refused, send_arguments
from tests.support.http import Reply
from tests.support.inprocess import logged, pass_time, work


def approve(result):
    approvals.approve(OutboundMessage.objects.get(uid=result["message_id"]), actor="pat")


@pytest.mark.parametrize(
    ("approval", "draft"), [("none", True), ("none", "true"), ("draft", None), ("draft", False)]
)
def test_a_draft_to_a_stranger_leaves_only_once_it_is_approved(new_agent, provider, approval, draft):
    agent = new_agent(approval=approval)
    result = agent.send(to=ADA, draft=draft)
    work()
    status = agent.call("check_email_status", message_id=result["message_id"])
    assert (result["status"], result["draft"], status["draft"]) == ("pending_approval", True, True)
    [notice] = provider.sent
    assert notice.recipients == [OWNER] and "a draft" in notice.subject
    [entry] = logged("email.drafted")
    assert entry.data["message_id"] == result["message_id"] and logged("email.approval_requested")

    approve(result)
    work()
    status = agent.call("check_email_status", message_id=result["message_id"])
    assert provider.sent[1].recipients == [ADA] and status["status"] == "sent" and "draft" not in status


def test_a_draft_lifts_only_the_agents_own_allowlist(new_agent):
    agent = new_agent({"allowlist": ["@example.org", OWNER]}, key={"issues_tokens": True})
    Suppression.objects.create(address=BO)
    refused(agent.try_send(to="cy@example.net", draft=True), 403, "recipient_not_allowed")
    refused(agent.try_send(to=BO, draft=True), 403, "recipient_suppressed")
    confined = agent.token(confined=True, subscriber=ADA)
    refused(confined.try_send(to="cy@example.org", draft=True), 403, "recipient_not_allowed")
    assert confined.send(to=ADA, draft=True)["status"] == "pending_approval"


def test_the_rules_are_checked_again_when_mail_leaves(new_agent, provider):
    agent = new_agent()
    draft, direct = agent.send(to=ADA, draft=True), agent.send(send_in="1h")
    approve(draft)
    Suppression.objects.create(address=ADA)
    Agent.objects.update(approval="draft")
    pass_time(hours=1)
    work()
    assert [agent.status(result["message_id"]) for result in (draft, direct)] == ["failed", "failed"]


def test_a_draft_and_the_same_mail_sent_for_real_are_different_calls(new_agent):
    agent, arguments = new_agent(), send_arguments()
    draft, real = agent.call("send_email", **arguments, draft=True), agent.call("send_email", **arguments)
    assert (draft["status"], real["status"]) == ("pending_approval", "queued")
    assert agent.call("send_email", **arguments, draft=True) == {**draft, "duplicate": True}
    assert agent.call("send_email", **arguments, draft=False) == {**real, "duplicate": True}

    keyed = send_arguments(idempotency_key="one")
    agent.call("send_email", **keyed, draft=True)
    refused(agent.post("send_email", **keyed), 409, "idempotency_conflict")


def test_a_confirmed_draft_stays_a_draft(new_agent):
    agent = new_agent(approval="confirm")
    action = agent.call("confirm_action", tool="send_email", arguments=send_arguments(to=ADA, draft=True))
    result = agent.call("commit_action", action_id=action["action_id"])
    assert action["preview"]["draft"] and (result["status"], result["draft"]) == ("pending_approval", True)


def test_no_url_is_fetched_for_a_draft_even_from_a_listed_host(new_agent, files):
    files.routes["/a.pdf"] = Reply(200, b"%PDF")
    agent = new_agent(attachment_hosts=["127.0.0.1"])
    result = agent.send(draft=True, attachments=[{"filename": "a.pdf", "path": f"{files.url}a.pdf"}])
    work()
    assert not files.requests
    approve(result)
    work()
    assert len(files.requests) == 1 and agent.status(result["message_id"]) == "sent"


def test_drafts_count_for_the_hourly_limit_and_expire(new_agent):
    agent = new_agent(hourly_limit=1)
    result = agent.send(draft=True)
    refused(agent.try_send(draft=True), 429, "rate_limited")
    pass_time(days=7)
    work()
    assert agent.status(result["message_id"]) == "cancelled"
