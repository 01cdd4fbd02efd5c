"""Writes the activity log, and queues each entry for its listeners in the same transaction."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from django.db import transaction

from activity import quota
from activity.models import SETTINGS_CHANGED, Activity
from activity.webhooks import delivery, matching
from activity.webhooks.inbox_access import may_receive
from activity.webhooks.matching import Received
from integrations.models import Agent

logger = logging.getLogger("mailward.activity")


@dataclass(frozen=True)
class Entry:
    activity: Activity
    received: Received | None = None


def record(type: str, *, agent: Agent | None = None, **columns: Any) -> None:
    """Log one entry. `columns` are those of Activity; `data` must hold no secret and no body.

    Refusals and poll failures are logged only up to the limit in activity.quota.
    """
    activity = Activity(type=type, agent=agent, **columns)
    with transaction.atomic():
        if quota.admit(activity):
            record_all([Entry(activity)])


def record_change(actor: str, kind: str, name: str, changes: dict[str, Any]) -> None:
    """Log who changed which settings of a row. For a secret, say only that it changed."""
    change_entry(actor, kind, name, changes).save()


def change_entry(actor: str, kind: str, name: str, changes: dict[str, Any]) -> Activity:
    """The unsaved entry of `record_change`, for callers that store many at once."""
    return Activity(type=SETTINGS_CHANGED, actor=actor, data={"kind": kind, "name": name, "changes": changes})


def record_all(entries: Sequence[Entry]) -> None:
    if not entries:
        return
    with transaction.atomic(savepoint=False):
        Activity.objects.bulk_create([entry.activity for entry in entries])
        listeners = matching.listeners_for({entry.activity.type for entry in entries})
        may_hear_inbox = cache(may_receive)  # A batch of mail is all of one inbox.
        delivery.queue(
            [
                delivery.prepare(
                    listener,
                    entry.activity,
                    entry.received.for_listeners if entry.received else {},
                    matching.run_for(listener, entry.activity, entry.received),
                )
                for entry in entries
                for listener in listeners
                if matching.matches(listener, entry.activity, entry.received)
                and (entry.activity.inbox_id is None or may_hear_inbox(listener, entry.activity.inbox_id))
            ]
        )
        transaction.on_commit(partial(_write_log_lines, [entry.activity for entry in entries]))


def _write_log_lines(activities: list[Activity]) -> None:
    for activity in activities if logger.isEnabledFor(logging.INFO) else ():
        named = {name: activity.data.get(name) for name in ("agent", "inbox", "code")}
        fields = {"mail_id": activity.mail_id, "context": activity.context, **named}
        logger.info(activity.type, extra={"fields": {name: value for name, value in fields.items() if value}})
