"""Sets up all that an agent needs to work in a mailbox: an inbox, an integration, the agent and its key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from activity.log import record_change
from email_tools.models import Tool
from inboxes.models import Inbox
from inboxes.sync import polls
from integrations import vault
from integrations.auth.credentials import generate_key
from integrations.models import Agent, ApiKey, Approval, Integration, ProvisionedModel


@dataclass(frozen=True)
class Connected:
    """The rows that were made. The key's value is stored nowhere, so it can be shown only now."""

    inbox: Inbox
    integration: Integration
    agent: Agent
    key: str = field(repr=False)


def is_name_taken(name: str) -> bool:
    """Return whether an inbox, an integration or an agent has this name. The three new rows share one."""
    return any(model.objects.filter(name__iexact=name).exists() for model in (Inbox, Integration, Agent))


@transaction.atomic
def connect_mailbox(
    inbox: Inbox, secrets: Mapping[str, str], *, from_address: str, owner_email: str, actor: str
) -> Connected:
    """Save a new, validated inbox with its secrets, and make the rest under the same name.

    The agent will read mail from strangers, so it starts with drafts only and an empty allowlist.
    """
    for name, value in secrets.items():
        vault.write(inbox, name, value)
    _create(inbox, actor, dict.fromkeys(secrets, "changed"))

    integration = Integration(
        name=inbox.name, provider=Integration.Provider.MAILBOX, inbox=inbox, from_address=from_address
    )
    _create(integration, actor, {})

    tools = list(Tool.objects.all())
    agent = Agent(
        name=inbox.name,
        owner=inbox.owner,
        owner_email=owner_email,
        integration=integration,
        approval=Approval.DRAFT,
    )
    _create(agent, actor, {"inboxes": [inbox.name], "tools": [tool.name for tool in tools]})
    agent.inboxes.add(inbox)
    agent.tools.add(*tools)

    key = ApiKey(name="first", agent=agent)
    value = generate_key(key)
    _create(key, actor, {"agent": agent.name})

    polls.request_poll(inbox)
    return Connected(inbox, integration, agent, value)


def _create(row: ProvisionedModel, actor: str, also_logged: dict[str, Any]) -> None:
    row.full_clean()
    row.save()
    settings = {name: value for name, value in row.setting_values().items() if value != ""}
    record_change(actor, str(row._meta.verbose_name), row.name, {"name": row.name, **settings, **also_logged})
