"""Takes an inbox away from an agent when the agent's owner loses the right to read that inbox.

A grant is a row of `Inbox.agents`, and all checks of access read that table. Removing the row therefore ends
the access of the agent's keys, run tokens and schedules at once. Whoever changes owners or users calls
`snapshot` before the change and `revoke_outdated` after it, in one transaction.

A grant that the agent's owner never had the right to make is an admin's decision, and stays.
"""

from collections import defaultdict
from dataclasses import dataclass

from django.contrib.auth.models import User

from activity.log import record_change
from activity.models import Listener
from inboxes.models import Inbox
from integrations.models import Agent


@dataclass(frozen=True)
class Owners:
    """The people at both ends of a grant."""

    # An agent without an owner belongs to the users who have its `owner_email`.
    of_agent: frozenset[User]
    inbox_owner_id: int | None

    @property
    def agent_is_an_admins(self) -> bool:
        return any(user.is_active and user.is_superuser for user in self.of_agent)

    @property
    def same_owner(self) -> bool:
        return any(user.pk == self.inbox_owner_id for user in self.of_agent)

    @property
    def may_read(self) -> bool:
        owns_inbox = any(user.is_active and user.pk == self.inbox_owner_id for user in self.of_agent)
        return owns_inbox or self.agent_is_an_admins


# By agent id and inbox id.
Snapshot = dict[tuple[int, int], Owners]


def snapshot() -> Snapshot:
    users = User.objects.in_bulk()
    by_address = defaultdict(list)
    for user in users.values():
        by_address[user.email.lower()].append(user)
    grants = Inbox.agents.through.objects.values_list(
        "agent_id", "inbox_id", "agent__owner_id", "agent__owner_email", "inbox__owner_id"
    )
    found = {}
    for agent_id, inbox_id, owner_id, owner_email, inbox_owner_id in grants:
        of_agent = [users[owner_id]] if owner_id in users else by_address[owner_email.lower()]
        found[agent_id, inbox_id] = Owners(frozenset(of_agent), inbox_owner_id)
    return found


def revoke_outdated(before: Snapshot, *, actor: str) -> list[str]:
    """Revoke the grants that lost their basis since `before`. Return a sentence for the admin on each."""
    return [
        _revoke(agent_id, inbox_id, actor)
        for (agent_id, inbox_id), now in snapshot().items()
        if (agent_id, inbox_id) in before and _is_outdated(before[agent_id, inbox_id], now)
    ]


def _is_outdated(before: Owners, now: Owners) -> bool:
    if now.may_read:
        return False
    if not before.may_read:
        # An admin's grant stays, but the inbox of a user who is switched off does not follow their agent.
        return before.same_owner and not now.same_owner
    if before.agent_is_an_admins and before.of_agent != now.of_agent:
        # The admin's own grant stands, unless it would now open one person's inbox to another.
        return bool(now.of_agent) and now.inbox_owner_id is not None
    return True


def _revoke(agent_id: int, inbox_id: int, actor: str) -> str:
    agent, inbox = Agent.objects.get(pk=agent_id), Inbox.objects.get(pk=inbox_id)
    inbox.agents.remove(agent)
    record_change(actor, "agent", agent.name, {"inboxes": [one.name for one in agent.inboxes.all()]})
    sentences = [
        f"The agent {agent.name} no longer reads the inbox {inbox.name}, because its owner may not.",
        "An admin can grant it again on the agent's page.",
    ]
    # A listener that names an inbox is posted the text of its mail, with or without a grant.
    for listener in Listener.objects.filter(agent=agent, inbox_id=inbox_id, active=True):
        listener.active = False
        listener.save(update_fields=["active"])
        record_change(actor, "listener", listener.name, {"active": False})
        sentences.append(f"Its listener {listener.name} was switched off.")
    return " ".join(sentences)
