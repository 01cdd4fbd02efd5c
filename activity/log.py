"""Writes the activity log, and queues each entry for its listeners in the same transaction."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction

from activity import quota
from activity.models import LOG_ONLY_TYPES, SETTINGS_CHANGED, Activity
from activity.webhooks import delivery, matching
from activity.webhooks.inbox_access import InboxAccess
from activity.webhooks.matching import Received
from integrations.lib.bulk_insert import bulk_insert
from integrations.models import Agent

logger = logging.getLogger("mailward.activity")


@dataclass(frozen=True)
class Entry:
    """An unsaved log entry. For received mail, `received` holds what listeners need but the log omits."""

    activity: Activity
    received: Received | None = None


def record(type: str, *, agent: Agent | None = None, **columns: Any) -> None:
    """Log one entry. `columns` are fields of Activity. `data` must hold no secret and no mail body.

    Refusals and poll failures are logged only up to the limit in activity.quota.
    """
    activity = Activity(type=type, agent=agent, **columns)
    with transaction.atomic():
        if quota.admit(activity):
            record_all([Entry(activity)])


def record_change(
    actor: str,
    kind: str,
    name: str,
    changes: dict[str, Any],
    *,
    before: Mapping[str, Any] | None = None,
    reason: str = "",
) -> None:
    """Log who changed which settings of a row. For a secret, say only that it changed.

    `changes` has the new values. Of `before`, only the old values of those settings are logged.
    """
    change_entry(actor, kind, name, changes, before=before, reason=reason).save()


def change_entry(
    actor: str,
    kind: str,
    name: str,
    changes: dict[str, Any],
    *,
    before: Mapping[str, Any] | None = None,
    reason: str = "",
) -> Activity:
    """Build the entry of `record_change` without saving it, for callers that store many at once."""
    data: dict[str, Any] = {"kind": kind, "name": name, "changes": changes}
    if old := {setting: value for setting, value in (before or {}).items() if setting in changes}:
        data["before"] = old
    if reason:
        data["reason"] = reason
    return Activity(type=SETTINGS_CHANGED, actor=actor, data=data)


def record_all(entries: Sequence[Entry]) -> None:
    """Log several entries at once, and queue a webhook for each listener that matches one."""
    if not entries:
        return
    activities = [entry.activity for entry in entries]
    with transaction.atomic(savepoint=False):
        bulk_insert(activities)
        _queue_webhooks(entries)
        transaction.on_commit(partial(_write_log_lines, activities))


def _queue_webhooks(entries: Sequence[Entry]) -> None:
    entries = [entry for entry in entries if entry.activity.type not in LOG_ONLY_TYPES]
    listeners = matching.listeners_for([entry.activity for entry in entries])
    if not listeners:
        return
    access = InboxAccess(entry.activity for entry in entries)
    deliveries = []
    for entry in entries:
        activity, received = entry.activity, entry.received
        extra_data = {"new_text": received.new_text} if received else {}
        for listener in listeners:
            if matching.matches(listener, activity, received) and access.allows(listener, activity):
                run = matching.run_for(listener, received)
                deliveries.append(delivery.prepare(listener, activity, extra_data, run))
    delivery.queue(deliveries)


def _write_log_lines(activities: list[Activity]) -> None:
    """Repeat the entries in the process's own log, without subjects or addresses."""
    if not logger.isEnabledFor(logging.INFO):
        return
    for activity in activities:
        named = {name: activity.data.get(name) for name in ("agent", "inbox", "code")}
        fields = {"mail_id": activity.mail_id, "context": activity.context, **named}
        logger.info(activity.type, extra={"fields": {name: value for name, value in fields.items() if value}})
