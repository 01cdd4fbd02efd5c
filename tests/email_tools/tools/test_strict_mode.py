"""Converts every tool's schema with the real OpenAI Agents SDK, and calls tools as a strict model would."""

import pytest
from jsonschema import Draft202012Validator

from email_tools.tools.arguments.base import validate
from email_tools.tools.registry import TOOLS, confirmable_tools
from tests.support.calls import send_arguments

# Importing the SDK takes several seconds.
pytestmark = pytest.mark.slow


def over_rest(agent, style=""):
    from agents.strict_schema import ensure_strict_json_schema

    listed = agent.api("GET", f"/api/v1/tools?style={style}").json()["tools"]
    tools = [tool.get("function", tool) for tool in listed]
    return {
        tool["name"]: ensure_strict_json_schema(tool.get("parameters") or tool["input_schema"])
        for tool in tools
    }


def over_mcp(agent):
    from agents.mcp import MCPServerStreamableHttp, MCPUtil
    from mcp.types import Tool

    server = MCPServerStreamableHttp({"url": "http://127.0.0.1/mcp"})  # It is never connected.
    listed = agent.api("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()["result"]
    schemas = {}
    for definition in listed["tools"]:
        tool = MCPUtil.to_function_tool(Tool(**definition), server, convert_schemas_to_strict=True)
        # If the conversion fails, the SDK silently keeps the schema as it was.
        assert tool.strict_json_schema, tool.name
        schemas[tool.name] = tool.params_json_schema
    return schemas


def with_nulls(value, schema):
    """Add a null for every property that the value leaves out, as a strict model must."""
    if isinstance(value, list):
        return [with_nulls(item, schema["items"]) for item in value]
    if isinstance(value, dict):
        return {name: with_nulls(value.get(name), inner) for name, inner in schema["properties"].items()}
    return value


@pytest.mark.parametrize("style", ["", "openai", "openai-responses", "anthropic"])
def test_every_style_converts(new_agent, style):
    schemas = over_rest(new_agent(), style)
    assert schemas.keys() == TOOLS.keys()
    for schema in schemas.values():
        assert schema["required"] == list(schema["properties"])


@pytest.mark.parametrize("convert", [over_rest, over_mcp])
def test_exactly_the_optional_arguments_can_be_null(new_agent, convert):
    schemas = convert(new_agent())
    for name, tool in TOOLS.items():
        for argument, field in tool.arguments().fields.items():
            nullable = Draft202012Validator(schemas[name]["properties"][argument]).is_valid(None)
            assert nullable != field.required, (name, argument)


def test_confirm_action_offers_every_argument_of_its_tools(new_agent):
    offered = over_mcp(new_agent())["confirm_action"]["properties"]["arguments"]["properties"]
    for tool in confirmable_tools().values():
        assert tool.arguments().fields.keys() <= offered.keys()


@pytest.mark.parametrize("convert", [over_rest, over_mcp])
def test_a_strict_call_repeats_the_same_call_without_nulls(new_agent, convert):
    agent = new_agent()
    schemas = convert(agent)

    def call_strictly(name, **arguments):
        arguments = with_nulls(arguments, schemas[name])
        Draft202012Validator(schemas[name]).validate(arguments)
        return agent.call(name, **arguments)

    arguments = send_arguments(attachments=[{"filename": "a.txt", "content": "aGk="}], idempotency_key="k")
    first = agent.call("send_email", **arguments, headers={"X-A": "1"})
    arguments["headers"] = [{"name": "X-A", "value": "1"}]
    assert call_strictly("send_email", **arguments) == {**first, "duplicate": True}

    action = call_strictly("confirm_action", tool="send_email", arguments=arguments)
    assert call_strictly("commit_action", action_id=action["action_id"]) == {**first, "duplicate": True}
    action = call_strictly(
        "confirm_action", tool="cancel_email", arguments={"message_id": first["message_id"]}
    )
    assert call_strictly("commit_action", action_id=action["action_id"])["status"] == "cancelled"

    listing = TOOLS["check_email"].arguments
    assert validate(listing, with_nulls({}, schemas["check_email"])) == validate(listing, {})
