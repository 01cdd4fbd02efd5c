"""Sets the `inbox` key of the config file's integrations.

An inbox can name a Resend integration, so integrations are applied first, and their inboxes are set here
afterwards.
"""

from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from activity.log import record_change
from config.provisioning import values
from config.provisioning.batch import ACTOR
from inboxes.models import Inbox
from integrations.models import Integration


class Link(NamedTuple):
    """An integration's inbox, and what is wrong with naming it, if anything."""

    provider: str
    inbox_id: int | None
    problem: str


# The link of every integration, by its id.
Snapshot = dict[int, Link]


def link_of(row: Integration) -> Link:
    return Link(row.provider, row.inbox_id, row.inbox_problem())


def snapshot() -> Snapshot:
    """Read the links before the file changes anything."""
    return {row.pk: link_of(row) for row in Integration.objects.select_related("inbox__owner")}


def apply(integration_id: int, entry: dict[str, Any], before: Snapshot) -> bool:
    """Set and check the integration's inbox, and return whether it changed. Raises ValidationError."""
    row = Integration.objects.select_related("inbox__owner").get(pk=integration_id)
    old, stored_id, applied = before.get(row.pk), row.inbox_id, dict(row.applied)
    if "inbox" in entry:
        name = values.text(entry["inbox"])
        inbox = values.row_named(Inbox, name) if name else None
        # As with a grant, the same file does not bring back an inbox that was taken away meanwhile.
        taken_away = inbox and old and old.inbox_id is None and applied.get("inbox") == inbox.pk
        row.applied["inbox"] = inbox.pk if inbox else None
        if not taken_away:
            row.inbox = inbox
    link = link_of(row)
    # A problem that was there before is not the file's, and must not keep Mailward from starting.
    if link.problem and link != old:
        raise ValidationError(link.problem)
    changed = row.inbox_id != stored_id
    if changed or row.applied != applied:
        row.save(update_fields=["inbox", "applied"])
    if changed:
        record_change(
            ACTOR, "integration", row.name, {"inbox_id": row.inbox_id}, before={"inbox_id": stored_id}
        )
    return changed
