"""Decides which tools a caller can use."""

from collections.abc import Iterable

from email_tools.policy.grants import active_grants
from email_tools.tools.base import Requirement, Tool
from inboxes import access
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal


def usable(caller: Caller, tools: Iterable[Tool]) -> list[Tool]:
    """Return those of the tools that the caller can use."""
    granted = _granted_names(caller)
    return [tool for tool in tools if _refusal_reason(caller, tool, granted) is None]


def require(caller: Caller, tool: Tool) -> None:
    """Raise `tool_not_allowed` unless the caller can use the tool."""
    if reason := _refusal_reason(caller, tool, _granted_names(caller)):
        raise Refusal("tool_not_allowed", reason, hint="Do not call it again. Only an admin can change this.")


def _granted_names(caller: Caller) -> set[str]:
    return {name for _, name in active_grants([caller.agent.pk])}


def _refusal_reason(caller: Caller, tool: Tool, granted: set[str]) -> str | None:
    agent = caller.agent
    if not agent.active:
        return "This agent is switched off."
    if caller.tools_withheld:
        return "This is a webhook key, and gets no tools until `allow_tools` is on."
    if tool.name not in granted:
        return f"{tool.name} is switched off, or not granted to this agent."
    if tool.requires is Requirement.INBOX and not access.inboxes(caller).exists():
        return "This agent has no inbox to read."
    if tool.requires is Requirement.INTEGRATION and not (agent.integration and agent.integration.active):
        return "This agent has no active integration."
    return None
