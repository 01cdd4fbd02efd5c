"""Looks up which tools agents have been granted."""

from collections.abc import Collection

from integrations.lib.db import rows
from integrations.lib.plain_sql import placeholders


def active_grants(agent_ids: Collection[int]) -> set[tuple[int, str]]:
    """Return an (agent id, tool name) pair for each switched-on tool that one of these agents is granted."""
    sql = f"""
        SELECT granted.agent_id, tool.name
        FROM email_tools_tool tool JOIN email_tools_tool_agents granted ON granted.tool_id = tool.id
        WHERE tool.active AND granted.agent_id IN ({placeholders(agent_ids)})
    """
    return set(rows(sql, *agent_ids))
