"""JSON Schemas of the tools: their arguments from the serializers, their results from the types."""

from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from rest_framework import serializers

from email_tools.tools.arguments.base import Arguments, Choice
from email_tools.tools.arguments.sending import Headers, SendEmail, SentMail, ToolArguments
from email_tools.tools.registry import Tool
from integrations.lib.errors import STATUS

Schema = dict[str, Any]

REFUSAL: Schema = {
    "type": "object",
    "properties": {
        "error": {"type": "string", "description": "What is wrong."},
        "code": {"type": "string", "enum": list(STATUS)},
        "details": {
            "type": "object",
            "properties": {"hint": {"type": "string", "description": "What to do next."}},
            "required": ["hint"],
        },
    },
    "required": ["error", "code", "details"],
}


@cache
def input_schema(kind: type[Arguments], portable: bool = False) -> Schema:
    """A portable schema has only what the strict modes of model APIs accept, and its limits in words."""
    return _schema(kind(), portable)


def _schema(field: Any, portable: bool) -> Schema:
    schema, limits = _shape(field, portable), _limits(field)
    words = [field.help_text or ""]
    if portable:
        most = limits.get("maxLength") or limits.get("maxItems") or limits.get("maximum")
        unit = " characters" if "maxLength" in limits else ""
        words += [f"At most {most}{unit}."] if most and (field.required or not unit) and most < 10**6 else []
        words += [f"Default: {str(limits['default']).lower()}."] if "default" in limits else []
    else:
        schema |= limits
    if isinstance(field, Headers) and not portable:
        schema = {"anyOf": [{"type": "object", "additionalProperties": {"type": "string"}}, schema]}
    description = " ".join(filter(None, words))
    return {**schema, "description": description} if description else schema


def _shape(field: Any, portable: bool) -> Schema:
    if isinstance(field, Arguments):
        return {
            "type": "object",
            "properties": {name: _schema(inner, portable) for name, inner in field.fields.items()},
            "required": [name for name, inner in field.fields.items() if inner.required],
            "additionalProperties": False,
        }
    if isinstance(field, ToolArguments):
        return {"anyOf": [input_schema(kind, portable) for kind in (SendEmail, SentMail)]}
    if isinstance(field, serializers.ListField):
        return {"type": "array", "items": _schema(field.child, portable)}
    if isinstance(field, Choice):
        return {"type": "string", "enum": list(field.choices)}
    if isinstance(field, serializers.BooleanField):
        return {"type": "boolean"}
    return {"type": "integer" if isinstance(field, serializers.IntegerField) else "string"}


def _limits(field: Any) -> Schema:
    length = "maxItems" if isinstance(field, serializers.ListField) else "maxLength"
    keywords = {length: "max_length", "minimum": "min_value", "maximum": "max_value", "default": "default"}
    found = {keyword: getattr(field, name, None) for keyword, name in keywords.items()}
    return {keyword: value for keyword, value in found.items() if isinstance(value, int)}


def result_schema(tool: Tool) -> Schema:
    return type_schema(get_type_hints(tool.function)["return"])


@cache
def type_schema(kind: Any) -> Schema:
    schema = TypeAdapter(kind).json_schema(mode="serialization")
    shared = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline(shared[node["$ref"].rpartition("/")[2]])
        return {key: inline(value) for key, value in node.items() if key != "title"}

    return {"type": "object", **inline(schema)}
