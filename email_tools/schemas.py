"""JSON Schemas of the tools' arguments."""

from typing import Any

from rest_framework import serializers

from email_tools.arguments.base import Arguments


def input_schema(kind: type[Arguments]) -> dict[str, Any]:
    return _schema(kind())


def _schema(field: serializers.Field[Any, Any, Any, Any]) -> dict[str, Any]:
    if isinstance(field, Arguments):
        return {
            "type": "object",
            "properties": {name: _schema(inner) for name, inner in field.fields.items()},
            "required": [name for name, inner in field.fields.items() if inner.required],
        }
    if isinstance(field, serializers.ListField):
        return {"type": "array", "items": _schema(field.child)}
    kinds = {serializers.BooleanField: "boolean", serializers.IntegerField: "integer"}
    return {"type": next((name for kind, name in kinds.items() if isinstance(field, kind)), "string")}
