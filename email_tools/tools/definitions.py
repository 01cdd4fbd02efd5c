"""Tool definitions in the shapes that model APIs take."""

from collections.abc import Callable
from typing import Any

from email_tools.tools.registry import Tool
from email_tools.tools.schemas import REFUSAL, Schema, input_schema, result_schema


def _all_required(schema: Schema) -> Schema:
    """OpenAI's strict mode has no optional properties: null stands for absent, as it does for us."""
    if "anyOf" in schema:
        return {**schema, "anyOf": [_all_required(option) for option in schema["anyOf"]]}
    if "items" in schema:
        return {**schema, "items": _all_required(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {
        name: _all_required(inner) | ({} if name in schema["required"] else {"type": [inner["type"], "null"]})
        for name, inner in schema["properties"].items()
    }
    return {**schema, "properties": properties, "required": list(properties)}


def _plain(tool: Tool, portable: bool = False) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "input_schema": input_schema(tool.arguments, portable),
    }


def _function(tool: Tool) -> dict[str, Any]:
    parameters = _all_required(input_schema(tool.arguments, portable=True))
    return {"name": tool.name, "description": tool.description, "parameters": parameters, "strict": True}


STYLES: dict[str, Callable[[Tool], dict[str, Any]]] = {
    "": _plain,
    "openai": lambda tool: {"type": "function", "function": _function(tool)},
    "openai-responses": lambda tool: {"type": "function", **_function(tool)},
    # Not strict: together the tools have more than the 24 optional parameters that this mode allows.
    "anthropic": lambda tool: _plain(tool, portable=True),
}


def for_mcp(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "title": tool.title,
        "description": tool.description,
        "inputSchema": input_schema(tool.arguments),
        # Some clients hold a refusal's structuredContent against this too.
        "outputSchema": {"type": "object", "anyOf": [result_schema(tool), REFUSAL]},
        "annotations": {
            "title": tool.title,
            "readOnlyHint": tool.read_only,
            "destructiveHint": tool.destructive,
            "idempotentHint": tool.idempotent,
            "openWorldHint": tool.open_world,
        },
    }
