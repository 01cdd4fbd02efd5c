"""Removes what the log and the webhook deliveries hold of mail that has been deleted.

A delivery is deleted whole, since the receiver's answer may echo its payload. A log entry stays as
the record that something happened, without the mail's words.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from activity.models import Activity, WebhookDelivery

_TEXT_KEYS = ("subject", "from", "detail", "error")
_BATCH = 500


def erase_mail(mail_ids: Collection[UUID]) -> None:
    WebhookDelivery.objects.filter(mail_id__in=mail_ids).delete()
    _redact(Activity.objects.filter(mail_id__in=mail_ids))


def erase_deleted_inbox(instance: Any, **_: Any) -> None:
    """Receives `post_delete` of an inbox, whose rows here have no foreign key to cascade along."""
    WebhookDelivery.objects.filter(inbox_id=instance.pk).delete()
    _redact(Activity.objects.filter(inbox_id=instance.pk))


def _redact(entries: QuerySet[Activity]) -> None:
    remaining = entries.exclude(data__has_key="erased").only("data").order_by("pk")
    last_id = 0
    while batch := list(remaining.filter(pk__gt=last_id)[:_BATCH]):
        for entry in batch:
            kept = {key: value for key, value in entry.data.items() if key not in _TEXT_KEYS}
            entry.data = {**kept, "erased": True}
        Activity.objects.bulk_update(batch, ["data"])
        last_id = batch[-1].pk
