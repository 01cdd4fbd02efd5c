import pytest

from email_tools.models import OutboundMessage, Suppression, Tool
from email_tools.policy import approvals
from integrations.lib.errors import UserFacingError
from integrations.models import Agent, Integration
from tests.support.calls import ADA, BO, OWNER, refused, send_arguments
from tests.support.inprocess import logged, pass_time, work


def row(result):
    return OutboundMessage.objects.get(uid=result["message_id"])


def confirm(agent, tool="send_email", **arguments):
    return agent.call("confirm_action", tool=tool, arguments=arguments)


def test_a_confirmed_call_is_frozen_and_runs_once_for_its_caller(new_agent, provider):
    agent = new_agent(approval="confirm", key={"issues_tokens": True})
    refused(agent.try_send(), 403, "confirmation_required")
    refused(
        agent.post("confirm_action", tool="send_email", arguments=send_arguments(to=ADA)),
        403,
        "recipient_not_allowed",
    )
    file = {"filename": "a.txt", "content": "aGk="}
    action = confirm(agent, **send_arguments(to="owner", subject="Frozen", send_in="10m", attachments=[file]))
    assert (action["preview"]["to"], action["preview"]["attachments"][0]["size"]) == (OWNER, 2)
    assert not OutboundMessage.objects.exists()
    for stranger in (new_agent(), agent.token()):
        refused(stranger.post("commit_action", action_id=action["action_id"]), 404, "not_found")
    result = agent.call("commit_action", action_id=action["action_id"])
    pass_time(hours=1)
    assert agent.call("commit_action", action_id=action["action_id"]) == result
    work()
    assert [(sent.subject, sent.payload["Attachments"][0]["Content"]) for sent in provider.sent] == [
        ("Frozen", "aGk=")
    ]


def test_a_commit_is_checked_again_and_expires(new_agent):
    agent = new_agent(allowlist=[ADA])
    narrowed, late = confirm(agent, **send_arguments(to=ADA)), confirm(agent, **send_arguments())
    Agent.objects.update(allowlist=[])
    refused(agent.post("commit_action", action_id=narrowed["action_id"]), 403, "recipient_not_allowed")
    pass_time(minutes=15)
    refused(agent.post("commit_action", action_id=late["action_id"]), 409, "action_expired")
    assert len(logged("email.refused")) == 2


def test_confirming_is_no_way_around_a_grant(new_agent):
    agent = new_agent(tools=["confirm_action", "commit_action"])
    refused(
        agent.post("confirm_action", tool="send_email", arguments=send_arguments()), 403, "tool_not_allowed"
    )


def test_a_cancel_can_be_confirmed(new_agent):
    agent = new_agent()
    sent = agent.send(send_in="1h")
    action = confirm(agent, "cancel_email", message_id=sent["message_id"])
    assert agent.status(sent["message_id"]) == "scheduled"
    assert agent.call("commit_action", action_id=action["action_id"])["status"] == "cancelled"


def test_mail_waits_for_a_person_and_the_owner_is_told(new_agent, provider):
    agent = new_agent(approval="human", allowlist=[ADA], hourly_limit=3)
    refused(agent.try_send(to=BO), 403, "recipient_not_allowed")
    approved, rejected, forgotten = (agent.send(to=ADA) for _ in range(3))
    assert approved["status"] == "pending_approval"
    work()
    assert [sent.recipients for sent in provider.sent] == [[OWNER]] * 3
    link = f"/admin/email_tools/outboundmessage/{row(approved).pk}/change/"
    assert sum(link in sent.payload["TextBody"] for sent in provider.sent) == 1
    approvals.approve(row(approved), actor="pat")
    approvals.reject(row(rejected), actor="pat")
    with pytest.raises(UserFacingError, match="cancelled"):
        approvals.approve(row(rejected), actor="pat")
    pass_time(days=7)
    work()
    assert [agent.status(r["message_id"]) for r in (approved, rejected, forgotten)] == [
        "sent",
        "cancelled",
        "cancelled",
    ]
    assert len(provider.sent) == 4
    assert [logged(f"email.{word}")[0].actor for word in ("approved", "rejected")] == ["pat", "pat"]


def test_an_approval_waives_only_the_agents_allowlist(new_agent):
    agent = new_agent({"allowlist": ["@example.org", OWNER]}, approval="outside_allowlist")
    assert agent.send()["status"] == "queued"
    refused(agent.try_send(to="x@example.edu"), 403, "recipient_not_allowed")
    to_ada, to_bo = agent.send(to=ADA, send_in="1h"), agent.send(to=BO)
    for result in (to_ada, to_bo):
        approvals.approve(row(result), actor="pat")
    Integration.objects.update(allowlist=[ADA, OWNER])
    work()
    assert (agent.status(to_ada["message_id"]), agent.status(to_bo["message_id"])) == ("scheduled", "failed")
    pass_time(hours=1)
    work()
    assert agent.status(to_ada["message_id"]) == "sent"


@pytest.mark.every_database
@pytest.mark.parametrize(
    ("forbid", "reason"),
    [
        (lambda: Agent.objects.update(active=False), "agent is switched off"),
        (lambda: Agent.objects.update(allowlist=[]), "may not mail"),
        (lambda: Integration.objects.update(active=False), "integration is switched off"),
        (lambda: Integration.objects.update(allowlist=[OWNER]), "may not mail"),
        (lambda: Tool.objects.update(active=False), "no longer has the send_email tool"),
        (lambda: Suppression.objects.create(address=ADA), "suppressed"),
    ],
)
def test_a_mail_that_the_rules_now_forbid_is_not_approved_and_keeps_waiting(new_agent, forbid, reason):
    result = new_agent(approval="human", allowlist=[ADA]).send(to=ADA)
    assert approvals.obstacle(row(result)) == ""
    forbid()
    assert reason in approvals.obstacle(row(result))
    with pytest.raises(UserFacingError, match=f"Not approved.*{reason}"):
        approvals.approve(row(result), actor="pat")
    assert (row(result).status, row(result).decided_by) == ("pending_approval", "")
    assert not logged("email.approved")
