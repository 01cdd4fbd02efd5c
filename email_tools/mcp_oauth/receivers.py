"""Ends a grant as soon as its person loses the agent, so that undoing the change revives nothing."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models.signals import post_save
from django.dispatch import receiver

from email_tools.mcp_oauth import grants
from integrations.models import Agent


@receiver(post_save, sender=User)
def user_saved(instance: User, created: bool, raw: bool, **_: Any) -> None:
    if not (created or raw):
        grants.end_unowned(grants.active().filter(user=instance))


@receiver(post_save, sender=Agent)
def agent_saved(instance: Agent, created: bool, raw: bool, **_: Any) -> None:
    if not (created or raw):
        grants.end_unowned(grants.active().filter(key__agent=instance))
