"""A mail with several To addresses treats each of them as it would treat the only one."""

import pytest

from email_tools.models import OutboundMessage, Suppression
from email_tools.outbox import changes
from email_tools.policy import approvals, edits
from tests.support.calls import ADA, BO, OWNER, refused
from tests.support.http import Reply
from tests.support.inprocess import logged, work
from tests.support.threads import receive, status

BOTH = f"{ADA}, {BO}"


def test_each_way_to_write_them_is_the_same_call(new_agent):
    agent = new_agent(allowlist=["*"])
    ways = [
        [ADA, BO],
        BOTH,
        [BOTH],
        f'["{ADA}", "{BO}"]',
        f" {ADA.upper()};{BO}, {ADA},",
        [ADA, "", f"B, Bo <{BO}>"],
        f'"Quill, Ada" <{ADA}>, Bo <{BO}>',
        f"Quill, Ada <{ADA}>, Berg, Bo, Dr. <{BO}>",
    ]
    results = [agent.send(to=to, subject="Same") for to in ways]
    assert {(result["to"], result["message_id"]) for result in results} == {(BOTH, results[0]["message_id"])}
    assert agent.send(to=f"Quill, Ada <{ADA}>")["to"] == ADA
    assert agent.send(to=f"owner, Ada <{ADA}>")["to"] == f"{OWNER}, {ADA}"
    for to in (
        [],
        ",",
        [""],
        f"{ADA}, Bo",
        f"Bo, {ADA}",
        f"{ADA} {BO}",
        [f"p{n}@example.org" for n in range(51)],
    ):
        assert "to" in refused(agent.try_send(to=to), 400, "invalid_arguments")["fields"], to


def test_fifty_long_addresses_reach_the_provider(agent, provider):
    to = [f"{number:060}@example.org" for number in range(50)]
    refused(agent.try_send(to=to, cc=ADA), 400, "invalid_arguments")
    sent = agent.send(to=to)
    work()
    assert provider.sent[0].recipients == to
    shown = agent.call("check_email_status", message_id=sent["message_id"])
    assert shown["to"] == sent["to"] == logged("email.sent")[0].data["to"] == ", ".join(to)
    assert [one["address"] for one in shown["recipients"]] == to


def test_each_is_checked_when_accepted_and_before_leaving(new_agent, provider):
    agent = new_agent(allowlist=[ADA, BO])
    response = agent.try_send(to=[ADA, "x@example.edu", "y@example.edu"])
    assert refused(response, 403, "recipient_not_allowed")["rejected_to"] == [
        "x@example.edu",
        "y@example.edu",
    ]
    waiting = agent.send(to=BOTH)
    Suppression.objects.create(address=BO)
    refused(agent.try_send(to=BOTH), 403, "recipient_suppressed")
    work()
    assert (agent.status(waiting["message_id"]), provider.sent) == ("failed", [])
    careful = new_agent(allowlist=[ADA], approval="outside_allowlist")
    assert careful.send(to=[ADA, "x@example.edu"])["status"] == "pending_approval"


def test_a_reply_counts_until_it_has_bounced_for_all_of_them(agent, post_event):
    asked = receive(agent, "Help", Reply_To=BOTH)
    agent.call("reply_email", id=str(asked.uid), body_text="Yes.")
    work()
    post_event(agent, "hard", ADA)
    assert (status(agent, asked), Suppression.objects.get().address) == ("waiting", ADA)
    post_event(agent, "hard", BO)
    assert status(agent, asked) == "open"


@pytest.mark.parametrize("kind", ["postmark"])
def test_a_copy_that_is_sent_again_goes_to_all_of_them(agent, provider):
    provider.script = [Reply(422, {"ErrorCode": 300, "Message": "Invalid"})]
    agent.send(to=BOTH)
    work()
    changes.send_again(OutboundMessage.objects.get(), actor="admin")
    work()
    assert [sent.recipients for sent in provider.sent] == [[ADA, BO]]


@pytest.mark.parametrize(("removed", "left"), [(ADA, BO), (BO, ADA)])
def test_an_approver_finds_and_sees_each_and_can_remove_any(new_agent, admin, provider, removed, left):
    agent = new_agent(allowlist=["*"])
    row = OutboundMessage.objects.get(uid=agent.send(to=BOTH, draft=True)["message_id"])
    agent.send(to=[OWNER, f"jim{removed}"], send_in="1d")
    assert admin.listed(OutboundMessage, q=removed) == [row]
    assert BOTH in admin.read(f"/admin/email_tools/outboundmessage/{row.pk}/change/")

    seen = approvals.content_version(row)
    edits.apply(row, edits.Edit(removed_recipients=[removed]), seen=seen, actor="admin")
    row.refresh_from_db()
    assert approvals.content_version(row) != seen
    approvals.approve(row, actor="admin")
    work()
    assert sorted(sent.recipients for sent in provider.sent) == [[left], [OWNER]]


def test_the_second_one_sees_the_mail(new_agent):
    agent = new_agent(allowlist=["*"], key={"issues_tokens": True})
    sent = agent.send(to=BOTH, subject="For both")
    agent.send(to=[ADA, f"jim{BO}"], subject="For another")
    work()
    for caller in (agent, agent.token(subscriber=BO)):
        [thread] = caller.call("list_threads", **{"with": BO})["threads"]
        assert (thread["id"], thread["people"]) == (sent["thread_id"], [ADA, BO])
        assert BO in caller.call("read_thread", id=thread["id"])["messages"][0]["to"]
