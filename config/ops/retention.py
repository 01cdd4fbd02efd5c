"""Removes old mail in small batches, so that no other work waits for long."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from activity.erasure import erase_mail
from activity.models import WebhookDelivery
from email_tools import threads
from email_tools.models import DeliveryEvent, OutboundMessage, Status
from inboxes import identities, unread
from inboxes.models import Inbox, Message, Notice, Pruned
from inboxes.threads import ThreadRef
from integrations.lib.db import lock
from integrations.queue.dispatcher import stopping

BATCH = 200
_UNSETTLED = [Status.PENDING_APPROVAL, Status.SCHEDULED, Status.QUEUED, Status.SENDING]


def in_batches(rows: QuerySet[Any], remove: Callable[[QuerySet[Any]], object] = QuerySet.delete) -> int:
    count = 0
    while not stopping.is_set() and (ids := list(rows.values_list("pk", flat=True)[:BATCH])):
        with transaction.atomic():
            remove(rows.filter(pk__in=ids).order_by().only("pk"))
        count += len(ids)
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(0.05)  # Its writers don't queue, and need a gap to get in.
    return count


def prune(days: int) -> int:
    """Remove mail older than that, and what was posted about it. Return how many mails."""
    before = timezone.now() - timedelta(days=days)
    in_batches(WebhookDelivery.objects.filter(created_at__lt=before, due_at__isnull=True))
    in_batches(Notice.objects.filter(created_at__lt=before, due_at__isnull=True))
    # Posts to an endpoint that is switched off can wait for ever, so they keep no mail.
    pending = WebhookDelivery.objects.filter(due_at__isnull=False, endpoint__active=True)
    awaited = pending.filter(mail_id=OuterRef("uid"))
    received = Message.objects.filter(~Exists(awaited), received_at__lt=before).order_by("received_at")
    sent = OutboundMessage.objects.filter(created_at__lt=before, due_at__isnull=True)
    news = DeliveryEvent.objects.filter(message=OuterRef("pk"), at__gte=before)
    sent = sent.filter(~Exists(news), ~Exists(awaited)).exclude(status__in=_UNSETTLED).order_by("created_at")
    return in_batches(received, _remove_received) + in_batches(sent, _remove)


def empty(inbox: Inbox) -> None:
    in_batches(Message.objects.filter(inbox=inbox), _remove)


def _remove_received(messages: QuerySet[Message]) -> None:
    pairs = identities.present_identities(messages)
    _remove(messages)
    Pruned.objects.bulk_create(
        [Pruned(inbox_id=pk, identity=identity) for pk, identity in pairs], ignore_conflicts=True
    )


def _remove(mail: QuerySet[Any]) -> None:
    affected = {ThreadRef(*row) for row in mail.values_list("inbox_id", "thread_id")}
    inbox_ids = sorted({thread.inbox_id for thread in affected if thread.inbox_id is not None})
    # Ingest takes the inbox's lock too, so no mail joins a thread while it is being removed.
    lock(*(f"inbox:{pk}" for pk in inbox_ids), unread.REMOVAL)
    erase_mail(list(mail.values_list("uid", flat=True)))
    mail.delete()
    threads.delete_empty(affected)
