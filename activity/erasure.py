"""Removes what the log and the webhook deliveries hold of mail that has been deleted.

A delivery is deleted whole, since the receiver's answer may echo its payload. A log entry stays as
the record that something happened, but loses its subject, sender and error text.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from activity.models import THREAD_CLAIMED, Activity, WebhookDelivery
from activity.webhooks.inbox_access import replies_in

_TEXT_KEYS = ("subject", "from", "detail", "error")
_BATCH_SIZE = 500


def erase_mail(mail_ids: Collection[UUID]) -> None:
    """Delete the webhook deliveries about these mails, and redact their log entries."""
    WebhookDelivery.objects.filter(mail_id__in=mail_ids).delete()
    _redact(Activity.objects.filter(mail_id__in=mail_ids))


def erase_deleted_inbox(instance: Any, **_: Any) -> None:
    """Handle an inbox's `post_delete` signal, since these tables have no foreign key to cascade along.

    Replies written in the inbox stay in the sent mail, and so in the log. Their deliveries are deleted,
    or they could be replayed.
    """
    WebhookDelivery.objects.filter(mail_id__in=replies_in(instance.pk).values("uid")).delete()
    WebhookDelivery.objects.filter(inbox_id=instance.pk).delete()
    _redact(Activity.objects.filter(inbox_id=instance.pk))


def _redact(entries: QuerySet[Activity]) -> None:
    # A claim's subscriber is the mail's sender.
    entries.filter(type=THREAD_CLAIMED).update(subscriber="")
    remaining = entries.exclude(data__has_key="erased").only("data").order_by("pk")
    last_id = 0
    while batch := list(remaining.filter(pk__gt=last_id)[:_BATCH_SIZE]):
        for entry in batch:
            kept = {key: value for key, value in entry.data.items() if key not in _TEXT_KEYS}
            entry.data = {**kept, "erased": True}
        Activity.objects.bulk_update(batch, ["data"])
        last_id = batch[-1].pk
