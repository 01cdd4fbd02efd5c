"""Makes JSON Schemas: for a tool's arguments from its serializer, and for its result from its type."""

from functools import cache
from typing import Any

from rest_framework import serializers

from email_tools.tools.arguments.base import Arguments, Choice, Identifier, NestedArguments, serializer_for
from email_tools.tools.arguments.filters import Limit
from email_tools.tools.arguments.sending import Headers, ToRecipients
from email_tools.tools.base import Tool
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


def input_schema(arguments: type[Arguments], portable: bool = False) -> Schema:
    """Return the schema of a serializer's arguments.

    The strict modes of model APIs accept only a few schema keywords. A `portable` schema keeps to those, and
    states limits and defaults in its descriptions instead. It is what models are given, and the exact schema
    is for OpenAPI.
    """
    return _field_schema(serializer_for(arguments), portable)


def _field_schema(field: Any, portable: bool) -> Schema:
    schema, limits = _type_keywords(field, portable), _limit_keywords(field)
    sentences = [field.help_text] if field.help_text else []
    if portable:
        # A model copies an id, and does not need to be told how long it may be.
        composed = field.required and not isinstance(field, Identifier)
        sentences += _limits_in_words(limits, with_length=composed)
    else:
        schema |= limits
        if isinstance(field, Limit):
            sentences.append(f"A number above {schema.pop('maximum')} counts as {field.maximum}.")
        if isinstance(field, Headers):
            schema = {"anyOf": [{"type": "object", "additionalProperties": {"type": "string"}}, schema]}
    if sentences:
        schema["description"] = " ".join(sentences)
    return schema


def _type_keywords(field: Any, portable: bool) -> Schema:
    if isinstance(field, Arguments):
        return {
            "type": "object",
            "properties": {name: _field_schema(inner, portable) for name, inner in field.fields.items()},
            "required": [name for name, inner in field.fields.items() if inner.required],
            "additionalProperties": False,
        }
    if isinstance(field, NestedArguments):
        options = [input_schema(option, portable) for option in field.get_options()]
        return _merged(options) if portable else {"anyOf": options}
    if isinstance(field, ToRecipients):
        return {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
    if isinstance(field, serializers.ListField):
        return {"type": "array", "items": _field_schema(field.child, portable)}
    if isinstance(field, Choice):
        return {"type": "string", "enum": field.get_choices()}
    if isinstance(field, serializers.BooleanField):
        return {"type": "boolean"}
    if isinstance(field, serializers.IntegerField):
        return {"type": "integer"}
    return {"type": "string"}


def _merged(options: list[Schema]) -> Schema:
    """Return one object that has the properties of all these objects, each optional and without description.

    Strict modes allow no free-form object, and a full copy of every option would cost a model too many
    tokens. It has read the descriptions already, in each tool's own schema.
    """
    forms: dict[str, list[Schema]] = {}
    for option in options:
        for name, inner in _without_descriptions(option)["properties"].items():
            if inner not in forms.setdefault(name, []):
                forms[name].append(inner)
    properties = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()}
    return {"type": "object", "properties": properties, "required": [], "additionalProperties": False}


def _without_descriptions(schema: Schema) -> Schema:
    bare = {keyword: value for keyword, value in schema.items() if keyword != "description"}
    if "items" in bare:
        bare["items"] = _without_descriptions(bare["items"])
    if "properties" in bare:
        properties = bare["properties"].items()
        bare["properties"] = {name: _without_descriptions(inner) for name, inner in properties}
    return bare


def _limit_keywords(field: Any) -> Schema:
    length = "maxItems" if isinstance(field, serializers.ListField) else "maxLength"
    keywords = {length: "max_length", "minimum": "min_value", "maximum": "max_value", "default": "default"}
    found = {keyword: getattr(field, name, None) for keyword, name in keywords.items()}
    if isinstance(field, Limit):
        found["maximum"] = field.maximum
    return {keyword: value for keyword, value in found.items() if isinstance(value, int | str)}


def _limits_in_words(limits: Schema, *, with_length: bool) -> list[str]:
    """Every word costs the model tokens, so leave out the limits that it is unlikely to reach."""
    sentences = []
    maximum = limits.get("maxLength") or limits.get("maxItems") or limits.get("maximum")
    if maximum and maximum < 1_000_000:
        if "maxLength" not in limits:
            sentences.append(f"At most {maximum}.")
        elif with_length:
            sentences.append(f"At most {maximum} characters.")
    if "default" in limits:
        sentences.append(f"Default: {str(limits['default']).lower()}.")
    return sentences


def result_schema(tool: Tool) -> Schema:
    return type_schema(tool.get_result_type())


@cache
def type_schema(result_type: Any) -> Schema:
    """Return the schema of a TypedDict, or of a union of them, without references and titles."""
    from pydantic import TypeAdapter  # It takes 5 MB, and only MCP and OpenAPI need it.

    schema = TypeAdapter(result_type).json_schema(mode="serialization")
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
