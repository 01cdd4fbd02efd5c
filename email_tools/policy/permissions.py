"""Which tools a caller can use."""

from inboxes import access
from integrations.auth.credentials import Caller
from integrations.lib.db import column
from integrations.lib.errors import Refusal

# These need an inbox. All others need an active integration.
READING_TOOLS = ("check_email", "read_email", "read_attachment")


def _granted(caller: Caller) -> set[str]:
    granted = "SELECT tool_id FROM email_tools_tool_agents WHERE agent_id = %s"
    return set(
        column(f"SELECT name FROM email_tools_tool WHERE active AND id IN ({granted})", caller.agent.pk)
    )


def _obstacle(caller: Caller, name: str, granted: set[str]) -> str:
    agent = caller.agent
    if not agent.active:
        return "This agent is switched off."
    if caller.gate_closed:
        return "This is a webhook key, and gets no tools until `allow_tools` is on."
    if name not in granted:
        return f"{name} is switched off, or not granted to this agent."
    if name in READING_TOOLS:
        return "" if access.inboxes(caller).exists() else "This agent has no inbox to read."
    return "" if agent.integration and agent.integration.active else "This agent has no active integration."


def usable(caller: Caller) -> set[str]:
    granted = _granted(caller)
    return {name for name in granted if not _obstacle(caller, name, granted)}


def require(caller: Caller, name: str) -> None:
    if obstacle := _obstacle(caller, name, _granted(caller)):
        raise Refusal(
            "tool_not_allowed", obstacle, hint="Do not call it again. Only an admin can change this."
        )
