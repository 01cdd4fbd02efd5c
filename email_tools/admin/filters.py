"""List filters that several pages share. Each offers only what the signed-in user may see."""

from inboxes.admin.scope import visible_inboxes
from integrations.admin.lists import filter_by
from integrations.admin.scope import visible_agents

by_agent = filter_by("agent", "agent_id", lambda request: visible_agents(request).values_list("pk", "name"))
by_inbox = filter_by("inbox", "inbox_id", lambda request: visible_inboxes(request).values_list("pk", "name"))
