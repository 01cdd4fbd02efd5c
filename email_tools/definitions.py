"""Tool definitions in the shapes that model APIs take."""

from collections.abc import Callable
from typing import Any

from email_tools.registry import Tool
from email_tools.schemas import input_schema

STYLES: dict[str, Callable[[Tool], dict[str, Any]]] = {
    "": lambda tool: {
        "name": tool.name,
        "description": tool.description,
        "input_schema": input_schema(tool.arguments),
    },
}
