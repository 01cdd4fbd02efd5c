"""Describes a tool in the formats that MCP and the APIs of OpenAI and Anthropic expect."""

from collections.abc import Callable
from typing import Any

from email_tools.tools.base import Tool
from email_tools.tools.schemas import REFUSAL, Schema, input_schema, result_schema


def _all_required(schema: Schema) -> Schema:
    """Make every optional property required and nullable.

    OpenAI's strict mode allows no optional properties. The model sends null instead, which counts as absent.
    """
    if "anyOf" in schema:
        return {**schema, "anyOf": [_all_required(option) for option in schema["anyOf"]]}
    if "items" in schema:
        return {**schema, "items": _all_required(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {}
    for name, inner in schema["properties"].items():
        properties[name] = dict(_all_required(inner))
        if name not in schema["required"]:
            properties[name]["type"] = [inner["type"], "null"]
    return {**schema, "properties": properties, "required": list(properties)}


def _plain(tool: Tool, portable: bool = False) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.get_description(),
        "input_schema": input_schema(tool.arguments, portable),
    }


def _openai_function(tool: Tool) -> dict[str, Any]:
    parameters = _all_required(input_schema(tool.arguments, portable=True))
    return {
        "name": tool.name,
        "description": tool.get_description(),
        "parameters": parameters,
        "strict": True,
    }


# The values of `?style=` in GET /api/v1/tools.
STYLES: dict[str, Callable[[Tool], dict[str, Any]]] = {
    "": _plain,
    "openai": lambda tool: {"type": "function", "function": _openai_function(tool)},
    "openai-responses": lambda tool: {"type": "function", **_openai_function(tool)},
    # Anthropic's strict mode is not used: it allows 24 optional parameters in all, and the tools have more.
    "anthropic": lambda tool: _plain(tool, portable=True),
}


def for_mcp(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "title": tool.title,
        "description": tool.get_description(),
        "inputSchema": input_schema(tool.arguments),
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
