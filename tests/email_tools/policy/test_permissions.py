import io
import json

import pytest
from django.core.management import call_command

from email_tools.models import Tool
from email_tools.tools.registry import TOOLS
from integrations.models import Agent, ApiKey, Integration
from tests.support.calls import refused, send_arguments, unique
from tests.support.inprocess import logged

READING = {
    *("check_email", "read_email", "read_attachment", "wait_for_email"),
    *("list_threads", "read_thread", "update_thread"),
}


def usable(agent):
    return {tool["name"] for tool in agent.api("GET", "/api/v1/tools").json()["tools"]}


def test_every_tool_has_its_row(new_agent):
    assert usable(new_agent()) == set(TOOLS) == set(Tool.objects.values_list("name", flat=True))


def test_a_wrong_or_revoked_key_is_refused(new_agent):
    agent = new_agent()
    for key in ("", unique(), "mwr_" + agent.key, "é"):
        refused(agent.using(key).try_send(), 401, "unauthenticated")
    ApiKey.objects.update(active=False)
    assert agent.try_send()["WWW-Authenticate"] == "Bearer"


def test_a_tool_must_be_granted_and_active(new_agent):
    agent = new_agent(tools=["send_email", "check_email"])
    assert usable(agent) == {"send_email", "check_email"}
    refused(agent.post("cancel_email", message_id="x"), 403, "tool_not_allowed")
    Tool.objects.filter(name="send_email").update(active=False)
    refused(agent.try_send(), 403, "tool_not_allowed")
    assert "check_email" in refused(agent.post("sendmail"), 404, "not_found")["hint"]


def test_sending_needs_an_integration_and_reading_an_inbox(new_agent):
    agent = new_agent()
    assert usable(new_agent(inboxes=[])) == set(TOOLS) - READING
    Integration.objects.update(active=False)
    assert usable(agent) == READING
    Agent.objects.update(active=False)
    assert usable(agent) == set()


def test_a_webhook_key_is_closed_until_it_is_opened(new_agent):
    closed = new_agent(key={"context": "webhook", "issues_tokens": True})
    assert usable(closed) == set()
    refused(closed.try_send(), 403, "tool_not_allowed")
    refused(closed.api("POST", "/api/v1/tokens", {}), 403, "tool_not_allowed")
    new_agent(key={"context": "webhook", "allow_tools": True}).send()
    assert [entry.context for entry in logged("email.queued")] == ["webhook"]


def test_wrong_routes_and_methods_have_the_one_shape(new_agent):
    agent = new_agent()
    refused(agent.api("POST", "/api/v1/nothing"), 404, "not_found")
    refused(agent.api("GET", "/api/v1/tools/send_email"), 405, "method_not_allowed")


@pytest.mark.every_database
def test_the_call_command_runs_in_the_scheduler_context(new_agent):
    agent, output = new_agent(), io.StringIO()
    call_command("call", agent.name, "send_email", json.dumps(send_arguments()), stdout=output)
    assert json.loads(output.getvalue())["status"] == "queued"
    assert [entry.context for entry in logged("email.queued")] == ["scheduler"]
    for name, code in ((agent.name, "invalid_arguments"), ("nobody", "not_found")):
        with pytest.raises(SystemExit, match="1"):
            call_command("call", name, "send_email", "{", stdout=(output := io.StringIO()))
        assert json.loads(output.getvalue())["code"] == code
