"""List filters that several pages share. Each offers only what the signed-in user may see."""

from inboxes.admin.scope import visible_inboxes
from integrations.admin.lists import filter_by_row
from integrations.admin.scope import visible_agents

by_agent = filter_by_row("agent", "agent_id", visible_agents)
by_inbox = filter_by_row("inbox", "inbox_id", visible_inboxes)
