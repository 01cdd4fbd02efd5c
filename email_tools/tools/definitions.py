"""Describes a tool in the formats that MCP and the APIs of OpenAI and Anthropic expect."""

from collections.abc import Callable
from typing import Any

from email_tools.tools.arguments.base import serializer_for
from email_tools.tools.arguments.filters import Time
from email_tools.tools.base import Tool
from email_tools.tools.schemas import REFUSAL, Schema, input_schema, result_schema
from integrations.models import Agent


def _with_nulls(schema: Schema, *, require_all: bool) -> Schema:
    """Make every optional property nullable and, with `require_all`, required.

    OpenAI's strict mode allows no optional properties. The model sends null instead, which counts as absent.
    The OpenAI Agents SDK converts a schema by making every property required, but does not make any nullable.
    Unless we do, a model has to invent a value for each argument that it does not need.
    """
    if "anyOf" in schema:
        options = [_with_nulls(option, require_all=require_all) for option in schema["anyOf"]]
        return {**schema, "anyOf": options}
    if "items" in schema:
        return {**schema, "items": _with_nulls(schema["items"], require_all=require_all)}
    if "properties" not in schema:
        return schema
    properties = {}
    for name, inner in schema["properties"].items():
        inner = _with_nulls(inner, require_all=require_all)
        properties[name] = inner if name in schema["required"] else _or_null(inner)
    required = list(properties) if require_all else schema["required"]
    return {**schema, "properties": properties, "required": required}


def _or_null(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return {**schema, "anyOf": [*schema["anyOf"], {"type": "null"}]}
    nullable = {**schema, "type": [schema["type"], "null"]}
    if "enum" in schema:
        nullable["enum"] = [*schema["enum"], None]
    return nullable


def _parameters(tool: Tool, *, require_all: bool = False) -> Schema:
    return _with_nulls(input_schema(tool.arguments, portable=True), require_all=require_all)


def _description(tool: Tool, agent: Agent) -> str:
    parts = [tool.get_description(), tool.get_note(agent)]
    if any(isinstance(field, Time) for field in serializer_for(tool.arguments).fields.values()):
        times = f"A time is ISO 8601, a date (in {agent.zone}), today, yesterday or a span back like 24h."
        parts.append(times)
    return " ".join(part for part in parts if part)


def _plain(tool: Tool, agent: Agent) -> dict[str, Any]:
    return {"name": tool.name, "description": _description(tool, agent), "input_schema": _parameters(tool)}


def _anthropic(tool: Tool, agent: Agent) -> dict[str, Any]:
    """Anthropic's strict mode is not used: it allows 24 optional parameters in all, and we have more."""
    schema = input_schema(tool.arguments, portable=True)
    return {"name": tool.name, "description": _description(tool, agent), "input_schema": schema}


def _openai_function(tool: Tool, agent: Agent) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": _description(tool, agent),
        "parameters": _parameters(tool, require_all=True),
        "strict": True,
    }


# The values of `?style=` in GET /api/v1/tools.
STYLES: dict[str, Callable[[Tool, Agent], dict[str, Any]]] = {
    "": _plain,
    "openai": lambda tool, agent: {"type": "function", "function": _openai_function(tool, agent)},
    "openai-responses": lambda tool, agent: {"type": "function", **_openai_function(tool, agent)},
    "anthropic": _anthropic,
}


def for_mcp(tool: Tool, agent: Agent) -> dict[str, Any]:
    return {
        "name": tool.name,
        "title": tool.title,
        "description": _description(tool, agent),
        "inputSchema": _parameters(tool),
        # Some clients also validate a refusal's structuredContent against this schema.
        "outputSchema": {"type": "object", "anyOf": [result_schema(tool), REFUSAL]},
        "annotations": {
            "title": tool.title,
            "readOnlyHint": tool.read_only,
            "destructiveHint": tool.destructive,
            "idempotentHint": tool.idempotent,
            "openWorldHint": tool.open_world,
        },
    }
