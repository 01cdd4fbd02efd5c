"""Starts and ends grants, and finds the grant of an access token.

A grant works for as long as its API key is active. Whatever ends a grant therefore revokes that key, which
is permanent.
"""

import re
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Upper
from django.db.models.lookups import Exact
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application

from activity.log import record_change
from activity.refusals import record_revoked
from email_tools.mcp_oauth.discovery import resource_url
from email_tools.models import McpGrant
from integrations.auth.credentials import Caller, generate_key
from integrations.lib.db import lock
from integrations.models import Agent, ApiKey, Context
from integrations.vault import digest

TOKEN_PREFIX = "mwo_"
# Who the activity log says ended a grant, when no person did.
ACTOR = "OAuth"


def own_agents(user: User) -> QuerySet[Agent]:
    """The agents that the user owns. Being an admin adds none."""
    if not user.is_active:
        return Agent.objects.none()
    return Agent.objects.filter(Q(owner=user) | Q(owner__isnull=True, owner_email__iexact=user.email))


def _still_owned() -> Q:
    """The rule of `own_agents`, as a condition on grants."""
    # Not `iexact`: between two columns, SQLite would take a _ in the address for a wildcard.
    same_address = Exact(Upper("key__agent__owner_email"), Upper("user__email"))
    by_address = Q(same_address, key__agent__owner__isnull=True)
    return Q(user__is_active=True) & (Q(key__agent__owner=F("user")) | by_address)


def active() -> QuerySet[McpGrant]:
    return McpGrant.objects.filter(key__active=True).select_related("key__agent")


def start(user: User, agent: Agent, client: Application, token_family: UUID) -> None:
    """Create a grant with its API key. Call this in a transaction."""
    lock(f"mcp-grant-name:{agent.pk}")
    key = ApiKey(agent=agent, name=_free_name(agent, client, user), context=Context.CHAT)
    generate_key(key)  # The value is thrown away: only the grant's tokens can use the key.
    key.save()
    McpGrant.objects.create(key=key, user=user, client=client, token_family=token_family)
    changes = {"agent": agent.name, "oauth_client": client.client_id, "context": key.context}
    record_change(user.get_username(), "API key", key.name, changes)


def _free_name(agent: Agent, client: Application, user: User) -> str:
    """Return a name such as "Claude (OAuth, maria)", with a number if the agent has such a key already."""
    # The name becomes part of a URL in the management API.
    words = re.findall(r"[\w.@+-]+", client.name)
    base = f"{' '.join(words)[:40].strip() or 'MCP client'} (OAuth, {user.get_username()[:40]})"
    taken = {name.lower() for name in agent.keys.values_list("name", flat=True)}
    name, number = base, 1
    while name.lower() in taken:
        number += 1
        name = f"{base} {number}"
    return name


def end(grants: QuerySet[McpGrant], reason: str, actor: str = ACTOR) -> None:
    """Revoke the keys of these grants, and log why."""
    for grant in grants:
        with transaction.atomic():
            if ApiKey.objects.filter(pk=grant.key_id, active=True).update(active=False):
                changes = {"agent": grant.key.agent.name, "revoked": True}
                record_change(actor, "API key", grant.key.name, changes, reason=reason)


def end_unowned(grants: QuerySet[McpGrant]) -> None:
    """End those of the grants whose person is switched off or no longer owns the agent."""
    owned = grants.filter(_still_owned()).values("pk")
    end(grants.exclude(pk__in=owned), "Its person is switched off, or no longer owns the agent.")


def usable() -> QuerySet[McpGrant]:
    """The grants that work now. Ownership is checked here too, as a bulk update sends no signal."""
    return active().filter(_still_owned())


def authenticate(bearer: str) -> Caller | None:
    """Return the caller for a valid access token, and None for anything else."""
    if not bearer.startswith(TOKEN_PREFIX):
        return None
    tokens = AccessToken.objects.filter(token_checksum=digest(bearer), expires__gt=timezone.now())
    token = tokens.values("resource", "refresh_token__token_family").first()
    if token is None or token["resource"] != [resource_url()]:
        return None
    family = token["refresh_token__token_family"]
    if grant := usable().select_related("key__agent__integration").filter(token_family=family).first():
        return Caller(grant.key.agent, Context.CHAT, grant.key)
    if ended := McpGrant.objects.filter(token_family=family, key__active=False).first():
        record_revoked(ended.key.name, kind="API key", agent=ended.key.agent)
    return None
