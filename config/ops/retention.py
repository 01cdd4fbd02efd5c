"""Removes old mail in small batches, so that no other work waits for long."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from activity.models import WebhookDelivery
from email_tools.deletion import delete_in_batches, delete_mail
from email_tools.models import DeliveryEvent, OutboundMessage, Status
from inboxes import identities
from inboxes.models import Message, PendingFetch, Pruned

_UNFINISHED = [Status.DRAFT, Status.PENDING_APPROVAL, Status.SCHEDULED, Status.QUEUED, Status.SENDING]


def prune(days: int) -> int:
    """Delete mail and webhook deliveries that are older than `days`. Return the number of mails."""
    before = timezone.now() - timedelta(days=days)
    delete_in_batches(WebhookDelivery.objects.filter(created_at__lt=before, due_at__isnull=True))
    delete_in_batches(PendingFetch.objects.filter(created_at__lt=before, due_at__isnull=True))
    # Mail is kept until its webhooks are delivered. Deliveries to an endpoint that is switched off can wait
    # for ever, so they don't count.
    pending = WebhookDelivery.objects.filter(due_at__isnull=False, endpoint__active=True)
    undelivered_webhooks = pending.filter(mail_id=OuterRef("uid"))
    received = Message.objects.filter(~Exists(undelivered_webhooks), received_at__lt=before).order_by(
        "received_at"
    )
    sent = OutboundMessage.objects.filter(created_at__lt=before, due_at__isnull=True)
    recent_events = DeliveryEvent.objects.filter(message=OuterRef("pk"), at__gte=before)
    sent = (
        sent.filter(~Exists(recent_events), ~Exists(undelivered_webhooks))
        .exclude(status__in=_UNFINISHED)
        .order_by("created_at")
    )
    return delete_in_batches(received, _remove_received) + delete_in_batches(sent, delete_mail)


def _remove_received(messages: QuerySet[Message]) -> None:
    """Delete the messages but keep their identities, so that the same mail is not stored again."""
    pairs = identities.present_identities(messages)
    delete_mail(messages)
    Pruned.objects.bulk_create(
        [Pruned(inbox_id=pk, identity=identity) for pk, identity in pairs], ignore_conflicts=True
    )
