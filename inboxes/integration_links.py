"""Takes an inbox away from the integrations that name it, when the inbox passes to or from a member.

A member agrees to such use only for the time that the inbox is theirs. A new owner could also point it at
another server, and would then get all of the integration's mail. Whoever changes owners calls `snapshot`
before the change and `revoke_outdated` after it, in one transaction.
"""

from collections.abc import Collection
from typing import NamedTuple

from activity.log import record_change
from integrations.models import Integration


class Link(NamedTuple):
    inbox_id: int
    # Null if the inbox has no owner, or an admin.
    member_id: int | None
    owner_id: int | None


# The link of each integration that names an inbox, by the integration's id.
Snapshot = dict[int, Link]


def snapshot() -> Snapshot:
    rows = Integration.objects.exclude(inbox=None).values_list(
        "pk", "inbox_id", "inbox__owner_id", "inbox__owner__is_superuser"
    )
    return {pk: Link(inbox, None if is_admin else owner, owner) for pk, inbox, owner, is_admin in rows}


def revoke_outdated(before: Snapshot, *, actor: str, named_again: Collection[int] = ()) -> list[str]:
    """End the links that a handover has outdated, except those `named_again`. Return a message about each."""
    sentences = []
    for pk, now in snapshot().items():
        old = before.get(pk, now)
        handed_over = old.inbox_id == now.inbox_id and old.owner_id != now.owner_id
        if handed_over and (old.member_id or now.member_id) and pk not in named_again:
            integration = Integration.objects.select_related("inbox").get(pk=pk)
            sentences.append(
                f"The integration {integration.name} no longer uses the inbox {integration.inbox}, because "
                "that has a new owner. An admin can name it again on the integration's page."
            )
            unlink(integration, actor=actor, reason="Its inbox has a new owner.")
    return sentences


def unlink(integration: Integration, *, actor: str, reason: str) -> None:
    """Take the integration's inbox away from it, and log why."""
    Integration.objects.filter(pk=integration.pk).update(inbox=None)
    before = {"inbox_id": integration.inbox_id}
    record_change(actor, "integration", integration.name, {"inbox_id": None}, before=before, reason=reason)
