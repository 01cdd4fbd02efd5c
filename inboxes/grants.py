"""Takes an inbox away from an agent when the agent's owner loses the right to read that inbox.

A grant is a row of `Inbox.agents`, and all checks of access read that table. Removing the row therefore ends
the access of the agent's keys, run tokens and schedules at once. Whoever changes owners or users calls
`snapshot` before the change and `revoke_outdated` after it, in one transaction.

Nothing records who made a grant, so `is_outdated` decides from the owners before and after the change.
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
    """The owners of the agent and of the inbox that one grant connects."""

    # Usually one user. An agent without an `owner` belongs to all users who have its `owner_email`,
    # which may be none or several.
    agent_owners: frozenset[User]
    inbox_owner_id: int | None

    @property
    def active_admins(self) -> set[User]:
        """The agent's owners who may read every inbox."""
        return {user for user in self.agent_owners if user.is_active and user.is_superuser}

    @property
    def other_members(self) -> set[User]:
        """The agent's owners who are neither an active admin nor the inbox's owner."""
        return {user for user in self.agent_owners - self.active_admins if user.pk != self.inbox_owner_id}

    @property
    def same_owner(self) -> bool:
        return any(user.pk == self.inbox_owner_id for user in self.agent_owners)

    @property
    def may_read(self) -> bool:
        """Whether one of the agent's owners has the right to read the inbox."""
        owns_inbox = any(user.is_active and user.pk == self.inbox_owner_id for user in self.agent_owners)
        return owns_inbox or bool(self.active_admins)


# The owners of every grant, by (agent id, inbox id).
Snapshot = dict[tuple[int, int], Owners]


def snapshot() -> Snapshot:
    """Read the current owners of every grant."""
    users = User.objects.in_bulk()
    by_address = defaultdict(list)
    for user in users.values():
        by_address[user.email.lower()].append(user)
    grants = Inbox.agents.through.objects.values_list(
        "agent_id", "inbox_id", "agent__owner_id", "agent__owner_email", "inbox__owner_id"
    )
    found = {}
    for agent_id, inbox_id, owner_id, owner_email, inbox_owner_id in grants:
        agent_owners = [users[owner_id]] if owner_id in users else by_address[owner_email.lower()]
        found[agent_id, inbox_id] = Owners(frozenset(agent_owners), inbox_owner_id)
    return found


def revoke_outdated(before: Snapshot, *, actor: str) -> list[str]:
    """Revoke the grants that the changes since `before` have ended. Return a message about each."""
    return [
        _revoke(agent_id, inbox_id, actor)
        for (agent_id, inbox_id), now in snapshot().items()
        if (agent_id, inbox_id) in before and is_outdated(before[agent_id, inbox_id], now)
    ]


def is_outdated(before: Owners, now: Owners) -> bool:
    """Decide whether a change of owners ends a grant."""
    if before.inbox_owner_id is None and now.inbox_owner_id is None:
        # An inbox without an owner is nobody's private mail, and only an admin can grant it. The grant
        # survives a handover and the deactivation of that admin. It ends if they become a member.
        former_admins = {user for user in before.agent_owners if user.is_superuser}
        demoted = any(user in former_admins and not user.is_superuser for user in now.agent_owners)
        return demoted and not now.may_read

    if now.other_members and not before.other_members:
        # The change would open the inbox to someone who may not read it. This also holds when the agent
        # comes from an admin or from no owner, so a handover in several steps ends like a direct one.
        return True

    if now.may_read:
        return False
    if before.active_admins and not now.agent_owners:
        # An admin's agent now has no owner, so nobody gains access.
        return False
    if before.may_read:
        return True
    # Either an admin granted the inbox to someone else's agent on purpose, and that grant stays, or both
    # belong to a deactivated user, whose inbox must not follow their agent to a new owner.
    return before.same_owner and not now.same_owner


def _revoke(agent_id: int, inbox_id: int, actor: str) -> str:
    agent, inbox = Agent.objects.get(pk=agent_id), Inbox.objects.get(pk=inbox_id)
    held = [one.name for one in agent.inboxes.all()]
    inbox.agents.remove(agent)
    reason = f"The agent's owner may not read the inbox {inbox.name}."
    kept = [name for name in held if name != inbox.name]
    record_change(actor, "agent", agent.name, {"inboxes": kept}, before={"inboxes": held}, reason=reason)
    sentences = [
        f"The agent {agent.name} no longer reads the inbox {inbox.name}, because its owner may not.",
        "An admin can grant it again on the agent's page.",
    ]
    # A listener that names an inbox receives the text of its mail even without a grant.
    for listener in Listener.objects.filter(agent=agent, inbox_id=inbox_id, active=True):
        listener.active = False
        listener.save(update_fields=["active"])
        record_change(
            actor, "listener", listener.name, {"active": False}, before={"active": True}, reason=reason
        )
        sentences.append(f"Its listener {listener.name} was switched off.")
    return " ".join(sentences)
