"""The list of tools, and the one function through which REST, MCP and `mailward call` run them."""

import pkgutil
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured

from activity.refusals import record_refusal
from email_tools import tools
from email_tools.policy import permissions
from email_tools.policy.guard import audiences
from email_tools.tools.arguments.base import validate
from email_tools.tools.base import ConfirmableTool, Tool
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, not_found
from integrations.models import Approval

ToolClass = TypeVar("ToolClass", bound=type[Tool])

# Every tool by its name. Use `all_tools` where the order matters.
TOOLS: dict[str, Tool] = {}


def register(tool_class: ToolClass) -> ToolClass:
    """A class decorator that makes a tool available."""
    if tool_class.name in TOOLS:
        raise ImproperlyConfigured(f"Two tools are named {tool_class.name}.")
    TOOLS[tool_class.name] = tool_class()
    return tool_class


def autodiscover() -> None:
    """Import every module of this package, so that each tool registers itself when Django starts."""
    for module in pkgutil.iter_modules(tools.__path__):
        import_module(f"{tools.__name__}.{module.name}")


def all_tools() -> list[Tool]:
    return sorted(TOOLS.values(), key=lambda tool: tool.position)


def confirmable_tools() -> dict[str, ConfirmableTool]:
    """Return the tools that confirm_action accepts, by name."""
    return {tool.name: tool for tool in all_tools() if isinstance(tool, ConfirmableTool)}


def tools_for(caller: Caller) -> list[Tool]:
    """Return the tools that this caller can use now."""
    return permissions.usable(caller, all_tools())


def call(caller: Caller, name: str, get_arguments: Callable[[], Any]) -> Mapping[str, Any]:
    """Run a tool and return its result, or raise a `Refusal`.

    The arguments come from a function, so that a large request body is read only if the caller may use
    the tool.
    """
    tool = TOOLS.get(name)
    if tool is None:
        names = ", ".join(usable.name for usable in tools_for(caller))
        unknown = not_found("tool", f"Use one of: {names or 'none'}.")
        record_refusal(caller, "", unknown)  # Without the name, which may be any text.
        raise unknown
    try:
        with audiences.recording(caller) as caller:
            _require_direct_use(caller, tool)
            return tool.run(caller, validate(tool.arguments, get_arguments(), caller.agent.zone))
    except Refusal as refusal:
        record_refusal(caller, name, refusal, sending=tool.logs_refusals)
        raise


def _require_direct_use(caller: Caller, tool: Tool) -> None:
    permissions.require(caller, tool)
    if isinstance(tool, ConfirmableTool) and caller.agent.approval == Approval.CONFIRM:
        raise Refusal(
            "confirmation_required",
            f"This agent cannot call {tool.name} directly.",
            hint=f'Call confirm_action with tool "{tool.name}" and these arguments, and then commit_action.',
        )
