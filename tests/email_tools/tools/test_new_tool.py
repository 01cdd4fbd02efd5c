"""A new tool needs only its module and its row. These tests register throwaway tools to prove it."""

import io
import json

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.urls import reverse
from rest_framework import serializers

from email_tools import models
from email_tools.outbox import changes, compose
from email_tools.tools import registry
from email_tools.tools.arguments.base import Arguments, Line
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.results import Result
from email_tools.tools.sending import SendingTool
from tests.support.calls import OWNER, refused
from tests.support.inprocess import logged, work


class ShoutArguments(Arguments):
    text = Line()


class Shouted(Result):
    shouted: str


class Shout(Tool):
    name = "shout"
    title = "Shout a text"
    description = "Give the text in capitals."
    position = 11
    arguments = ShoutArguments
    requires = Requirement.INBOX

    def run(self, caller, arguments) -> Shouted:
        return {"ok": True, "shouted": arguments["text"].upper()}


class RemindOwnerArguments(Arguments):
    about = Line()
    polite = serializers.BooleanField(default=True)
    idempotency_key = Line(required=False)


class RemindOwner(SendingTool):
    name = "remind_owner"
    title = "Remind the owner"
    description = "Send the owner a reminder."
    position = 1000
    arguments = RemindOwnerArguments

    def build_request(self, caller, arguments, fingerprint):
        text = "Please remember." if arguments["polite"] else "Remember."
        mail = {"to": "owner", "subject": arguments["about"], "body_text": text}
        if "idempotency_key" in arguments:
            mail["idempotency_key"] = arguments["idempotency_key"]
        return compose.build_request(caller, mail, fingerprint)


@pytest.fixture(autouse=True)
def new_tools(database):
    for tool in (Shout, RemindOwner):
        registry.register(tool)
        models.Tool.objects.create(name=tool.name)
    yield
    for tool in (Shout, RemindOwner):
        del registry.TOOLS[tool.name]


def listed(agent):
    return {tool["name"]: tool for tool in agent.api("GET", "/api/v1/tools").json()["tools"]}


def mcp(agent, method, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return agent.api("POST", "/mcp", request).json()["result"]


def test_it_is_listed_at_its_position_and_called_over_rest(new_agent):
    agent = new_agent()
    assert list(listed(agent))[:3] == ["send_email", "shout", "reply_email"]
    assert listed(agent)["shout"]["input_schema"]["required"] == ["text"]
    assert agent.call("shout", text="hi") == {"ok": True, "shouted": "HI"}
    assert "text" in refused(agent.post("shout"), 400, "invalid_arguments")["fields"]


def test_it_is_listed_and_called_over_mcp(new_agent):
    agent = new_agent()
    [definition] = [tool for tool in mcp(agent, "tools/list")["tools"] if tool["name"] == "shout"]
    assert "shouted" in definition["outputSchema"]["anyOf"][0]["properties"]
    result = mcp(agent, "tools/call", name="shout", arguments={"text": "hi"})
    assert result["structuredContent"] == {"ok": True, "shouted": "HI"}


def test_it_is_in_the_openapi_document(client):
    paths = client.get("/api/schema").json()["paths"]
    shout, remind = (paths[f"/api/v1/tools/{name}"]["post"] for name in ("shout", "remind_owner"))
    assert (shout["description"], shout["parameters"]) == (Shout.description, [])
    assert [parameter["name"] for parameter in remind["parameters"]] == ["Idempotency-Key"]


def test_it_runs_from_the_command_line(new_agent):
    output = io.StringIO()
    call_command("call", new_agent().name, "shout", '{"text": "hi"}', stdout=output)
    assert json.loads(output.getvalue()) == {"ok": True, "shouted": "HI"}


def test_it_needs_its_grant_its_switch_and_what_it_requires(new_agent):
    granted = new_agent(tools=["shout"])
    assert list(listed(granted)) == ["shout"]
    for agent in (new_agent(tools=["send_email"]), new_agent(tools=["shout"], inboxes=[])):
        refused(agent.post("shout", text="hi"), 403, "tool_not_allowed")
    models.Tool.objects.filter(name="shout").update(active=False)
    refused(granted.post("shout", text="hi"), 403, "tool_not_allowed")


def test_the_admin_shows_its_switch_and_offers_its_grant(admin):
    assert Shout.title in admin.get(reverse("admin:email_tools_tool_changelist")).text
    assert "shout" in admin.get(reverse("admin:integrations_agent_add")).text


def test_two_tools_cannot_share_a_name():
    with pytest.raises(ImproperlyConfigured, match="shout"):
        registry.register(Shout)


def test_a_sending_tool_takes_the_idempotency_header_and_logs_refusals(new_agent):
    agent = new_agent(tools=["remind_owner"])
    path = "/api/v1/tools/remind_owner"
    assert agent.api("POST", path, {"about": "Milk"}, Idempotency_Key="k").json()["to"] == OWNER
    refused(agent.api("POST", path, {"about": "Eggs"}, Idempotency_Key="k"), 409, "idempotency_conflict")
    assert [entry.data["tool"] for entry in logged("email.refused")] == ["remind_owner"]


def test_a_sending_tool_works_through_confirm_action(new_agent, provider):
    agent = new_agent(tools=["remind_owner", "confirm_action", "commit_action"], approval="confirm")
    definition = listed(agent)["confirm_action"]
    properties = definition["input_schema"]["properties"]
    assert "remind_owner" in definition["description"] and properties["tool"]["enum"][-1] == "remind_owner"
    assert "about" in properties["arguments"]["properties"]

    refused(agent.post("remind_owner", about="Milk"), 403, "confirmation_required")
    action = agent.call("confirm_action", tool="remind_owner", arguments={"about": "Milk", "polite": False})
    assert (action["preview"]["to"], action["preview"]["body_text"]) == (OWNER, "Remember.")
    agent.call("commit_action", action_id=action["action_id"])
    work()
    assert [sent.payload["TextBody"] for sent in provider.sent] == ["Remember."]


def test_a_mail_leaves_only_while_the_agent_has_the_tool_that_sent_it(new_agent, provider):
    agent = new_agent(tools=["send_email", "remind_owner"])
    agent.call("remind_owner", about="Milk")
    agent.row.tools.set(models.Tool.objects.filter(name="send_email"))
    work()
    message = models.OutboundMessage.objects.get()
    assert (message.status, message.reason) == ("failed", "The agent no longer has the remind_owner tool.")

    agent.row.tools.set(models.Tool.objects.filter(name="remind_owner"))
    changes.send_again(message, actor="admin")
    work()
    assert [sent.payload["Subject"] for sent in provider.sent] == ["Milk"]


def test_mail_that_names_no_tool_needs_send_email(new_agent):
    kept, lost = new_agent(tools=["send_email"]), new_agent()
    kept.send(subject="Kept")
    lost.send(subject="Lost")
    lost.row.tools.remove(models.Tool.objects.get(name="send_email"))
    models.OutboundMessage.objects.update(tool=None)
    work()
    assert dict(models.OutboundMessage.objects.values_list("subject", "status")) == {
        "Kept": "sent",
        "Lost": "failed",
    }
