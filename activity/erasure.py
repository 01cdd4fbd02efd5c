"""Removes addresses, subjects and other text from the log. email_tools.erasure decides from which entries.

An entry stays as the record that something happened, so that usage can still be counted. A webhook delivery
is deleted whole instead, since the receiver's answer may echo its payload.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from activity.models import SETTINGS_CHANGED, Activity, WebhookDelivery

ERASED = "(erased)"
# All other keys of `data` are removed, so that a new one cannot be forgotten.
_KEPT_KEYS = {
    *("id", "message_id", "thread_id", "sent_as"),
    *("agent", "inbox", "schedule", "credential", "tool", "job", "kind", "name"),
    *("code", "status", "by", "attempt", "given_up", "earlier_not_logged", "more_not_logged"),
    *("notice", "test", "automated", "sender_verified"),
}
_BATCH_SIZE = 200


def erase_mail(mail_ids: Collection[UUID]) -> None:
    """Delete the webhook deliveries about these mails, and redact their log entries."""
    WebhookDelivery.objects.filter(mail_id__in=mail_ids).delete()
    redact(Activity.objects.filter(mail_id__in=mail_ids))


def redact(entries: QuerySet[Activity]) -> None:
    """Leave nothing in these entries but ids, names, codes and counts."""
    entries.exclude(subscriber="").update(subscriber="")
    changed = []
    for entry in entries.only("type", "data"):
        data = {key: value for key, value in entry.data.items() if key in _KEPT_KEYS} | {"erased": True}
        if entry.type == SETTINGS_CHANGED:
            data["changes"] = _without_text(entry.data.get("changes", {}))
        if data != entry.data:
            entry.data = data
            changed.append(entry)
    Activity.objects.bulk_update(changed, ["data"], _BATCH_SIZE)


def _without_text(changes: dict[str, Any]) -> dict[str, Any]:
    return {name: value if isinstance(value, int | None) else ERASED for name, value in changes.items()}
