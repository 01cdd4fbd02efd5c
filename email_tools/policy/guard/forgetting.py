"""Resets the audience of a key, for the route /api/v1/forget and for the admin. No tool can do this."""

from django.db import transaction

from activity.log import record_change
from email_tools.models import Audience
from email_tools.policy.guard import audiences
from integrations.models import Agent, ApiKey


@transaction.atomic
def forget_key(key: ApiKey, *, actor: str) -> None:
    audiences.reset(Audience.objects.filter(key=key))
    record_change(actor, "API key", key.name, {"agent": key.agent.name, "forgot what it had read": True})


@transaction.atomic
def forget_command_line(agent: Agent, *, actor: str) -> None:
    """Reset what `mailward call` has been shown as this agent."""
    audiences.reset(audiences.of_command_line(agent))
    record_change(actor, "agent", agent.name, {"the command line forgot what it had read": True})
