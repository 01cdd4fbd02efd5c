"""What counts as shown, what starts afresh, and the races between calls."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db.models import F
from hypothesis import given, settings
from hypothesis import strategies as st

from email_tools.models import Audience
from email_tools.outbox import accept
from email_tools.policy.guard import audiences, recipients
from inboxes.models import Message
from tests.email_tools.policy.guard.assistant import BOOKS, CY, STRANGER, blocked, forget, order_id, read
from tests.support.calls import ADA, BO, FROM, OWNER, mail, refused, send_arguments
from tests.support.inprocess import SIGNING_SECRET, apply, logged, work

pytestmark = pytest.mark.every_database


PEOPLE = [f"{name}@{domain}" for name in "abc" for domain in ("x.example", "y.example")]
people = st.lists(st.sampled_from(PEOPLE), unique=True)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(people, max_size=4), people, st.lists(st.sampled_from([*PEOPLE, "@x.example"]), max_size=2))
def test_a_recipient_passes_only_if_on_every_mail_or_trusted(mails, wanted, trusted):
    audience = Audience()
    for number, on_it in enumerate(mails):
        audiences._narrow(audience, [Message(pk=number, to=[one.upper() for one in on_it[:1]], cc=on_it[1:])])

    found = recipients.violations(recipients.outside(wanted, audience.addresses), PEOPLE[0], trusted)

    for address in wanted:
        is_trusted = address == PEOPLE[0] or address in trusted or address[1:] in trusted
        assert (address not in found) == (is_trusted or all(address in on_it for on_it in mails))


def test_the_audience_shrinks_with_each_mail(assistant):
    agent = assistant()
    agent.send(to=STRANGER)
    read(agent, ADA)
    agent.send(to=ADA, cc=[CY, OWNER, BOOKS, FROM])
    for arguments in ({"to": BO}, {"cc": [BO]}, {"bcc": [BO]}, {"reply_to": BO}):
        assert blocked(agent.try_send(**arguments)) == {"recipients": [BO], "urls": [], "credentials": []}
    read(agent, BO)
    assert blocked(agent.try_send(to=[ADA, BO, CY]))["recipients"] == [ADA, BO]


def test_with_the_guard_off_nothing_is_recorded_or_stopped(assistant):
    agent = assistant(guard="off")
    agent.subjects()
    assert "guard" not in agent.send(to=STRANGER, body_text="https://spy.example.net/measles")
    assert not Audience.objects.exists()


def test_every_reply_to_address_is_on_the_mail(assistant):
    agent = assistant()
    agent.receive(mail(sender=STRANGER, Reply_To="one@example.net, Two@Example.net"))
    reply = agent.call("reply_email", id=read(agent, STRANGER)["id"], body_text="Hello")
    assert (reply["status"], reply["to"]) == ("queued", "one@example.net, two@example.net")


def test_each_credential_has_its_own_audience(assistant):
    agent = assistant()
    agent.subjects()
    token = agent.token(subscriber=ADA)
    token.send(to=STRANGER)
    token.subjects()
    blocked(token.try_send(to=STRANGER))
    token.send(to=ADA)
    blocked(agent.try_send(to=ADA))


def test_the_command_line_is_one_key(assistant):
    agent = assistant()

    def call(tool, arguments):
        call_command("call", agent.name, tool, json.dumps(arguments), stdout=output)

    output = StringIO()
    call("check_email", {})
    with pytest.raises(SystemExit):
        call("send_email", send_arguments(to=ADA))
    assert "guard_blocked" in output.getvalue()
    agent.send(to=ADA)


def test_a_read_over_mcp_counts(assistant):
    agent = assistant()
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "check_email"}}
    assert b"measles" in agent.api("POST", "/mcp", call, Accept="application/json, text/event-stream").content
    blocked(agent.try_send(to=ADA))


def test_a_listeners_and_a_claims_token_have_been_shown_their_mail(assistant, endpoint):
    agent = assistant()
    listener = {"name": "l", "agent": agent.name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
    apply(listeners=[{**listener, "inbox": agent.name, "allow_tools": True, "verified_only": False}])
    agent.receive(mail(sender=STRANGER))
    work()
    claim = agent.api("POST", "/api/v1/claims", {}).json()

    for token in (json.loads(endpoint.requests[0].body)["run_token"], claim["run_token"]):
        assert blocked(agent.using(token).try_send(body_text="https://spy.example.net/x"))["urls"]
        agent.using(token).send(to="subscriber")


@pytest.mark.parametrize("tool", ["check_email", "list_threads"])
def test_the_match_behind_next_cursor_counts_only_in_a_search(assistant, tool):
    agent = assistant()
    assert agent.call(tool, limit=1)["next_cursor"]
    agent.send(to=BO)
    assert agent.call(tool, limit=1, search="order OR measles")["next_cursor"]
    blocked(agent.try_send(to=BO))


def test_a_match_in_the_middle_of_a_long_thread_counts(new_agent, monkeypatch):
    monkeypatch.setattr("email_tools.threads.thread_outline.MAX_WHOLE", 2)
    monkeypatch.setattr("email_tools.threads.thread_outline._AT_EACH_END", 1)
    agent = new_agent(allowlist=["*"], guard="refuse")
    agent.receive(mail(Message_ID="<1@example.org>"))
    agent.receive(mail(body="It is measles.", sender=BO, References="<1@example.org>"))
    agent.receive(mail(References="<1@example.org>"))
    assert len(agent.call("list_threads", search="measles")["threads"]) == 1
    blocked(agent.try_send(to=ADA))


def test_its_own_mail_counts_only_after_a_reset(assistant):
    agent = assistant()
    sent = agent.send(to=ADA)["message_id"]
    agent.status(sent)
    agent.send(to=BO)
    forget(agent)
    agent.status(sent)
    blocked(agent.try_send(to=BO))


def test_a_duplicate_shows_the_mail_of_the_first_call(assistant):
    agent, arguments = assistant(), send_arguments(to=ADA)
    agent.call("send_email", **arguments)
    forget(agent)
    assert agent.call("send_email", **arguments)["duplicate"]
    blocked(agent.try_send(to=BO))


def test_a_refusal_that_names_an_address_of_the_mail_counts(assistant):
    agent = assistant(allowlist=[BO])
    assert ADA in agent.post("reply_email", id=order_id(agent), body_text="Hello").json()["error"]
    blocked(agent.try_send(to=BO))


def test_only_an_issuing_key_of_the_same_agent_resets_a_key(assistant, new_agent):
    agent, other, plain = assistant(), assistant(), new_agent()
    agent.subjects()
    route, body = "/api/v1/forget", {"key": agent.name}
    refused(other.api("POST", route, body), 404, "not_found")
    refused(plain.api("POST", route, {"key": plain.name}), 403, "tool_not_allowed")
    refused(agent.token(subscriber=ADA).api("POST", route, body), 403, "tool_not_allowed")
    refused(agent.api("POST", route, {"key": None}), 400, "invalid_arguments")
    assert [entry.data["tool"] for entry in logged("call.refused")] == ["forget"] * 4
    blocked(agent.try_send(to=ADA))

    assert agent.api("POST", route, {"key": f" {agent.name.upper()} "}).status_code == 200
    agent.send(to=ADA)
    assert logged("settings.changed")[-1].actor == f"key {agent.name}"


def idle_for(**duration):
    Audience.objects.update(last_call_at=F("last_call_at") - timedelta(**duration))


def test_a_key_forgets_after_its_idle_hours_without_any_call(assistant):
    agent = assistant(guard_idle_hours=2)
    agent.subjects()
    for _ in range(2):
        idle_for(minutes=119)
        refused(agent.post("read_email", id="none"), 404, "not_found")
    blocked(agent.try_send(to=ADA))
    idle_for(minutes=122)
    agent.send(to=ADA)


def test_a_run_never_forgets_nor_a_key_with_no_idle_hours(assistant):
    callers = [assistant(guard_idle_hours=0), assistant().token(subscriber=ADA)]
    for caller in callers:
        caller.subjects()
    idle_for(days=400)
    for caller in callers:
        blocked(caller.try_send(to=STRANGER))


def in_the_middle(monkeypatch, module, name, rival):
    """Run the rival once, just after the function's next call."""
    original = getattr(module, name)

    def interrupted(*arguments):
        monkeypatch.setattr(module, name, original)
        result = original(*arguments)
        rival()
        return result

    monkeypatch.setattr(module, name, interrupted)


def test_of_two_parallel_reads_neither_is_lost(assistant, monkeypatch):
    agent = assistant()
    in_the_middle(monkeypatch, audiences, "_narrow", lambda: read(agent, BO))
    read(agent, ADA)
    assert blocked(agent.try_send(to=[ADA, BO, CY]))["recipients"] == [ADA, BO]


def test_a_read_that_is_answered_after_a_reset_counts(assistant, monkeypatch):
    agent = assistant()
    read(agent, BO)
    in_the_middle(monkeypatch, audiences, "_narrow", lambda: forget(agent))
    read(agent, ADA)
    assert blocked(agent.try_send(to=[ADA, BO]))["recipients"] == [BO]


def test_a_send_that_is_under_way_does_not_undo_a_read(assistant, monkeypatch):
    agent = assistant()
    in_the_middle(monkeypatch, accept, "prepare", lambda: read(agent, BO))
    # Its text was fixed before Bo's mail was shown, so it cannot hold any of that.
    agent.call("reply_email", id=order_id(agent), body_text="Hello")
    blocked(agent.try_send(to=ADA))


def test_no_mail_is_shown_if_the_read_cannot_be_recorded(assistant, monkeypatch):
    agent = assistant()
    monkeypatch.setattr(audiences, "record", lambda caller: 1 / 0)
    response = agent.post("check_email")
    assert response.status_code == 500 and b"measles" not in response.content


def test_its_state_stays_small(assistant, monkeypatch):
    monkeypatch.setattr(audiences, "MAX_LISTED", 1)
    agent = assistant()
    agent.subjects()
    audience = Audience.objects.get()
    assert (len(audience.read_received), audience.addresses) == (1, [FROM, CY])
