"""Removes old mail and log entries in small batches, so that no other work waits for long."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from activity.models import Activity, WebhookDelivery
from email_tools.erasure.batches import delete_in_batches
from email_tools.erasure.mail import delete_and_remember, delete_mail
from email_tools.models import DeliveryEvent, OutboundMessage, Status
from inboxes.models import Message, PendingFetch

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
    return delete_in_batches(received, delete_and_remember) + delete_in_batches(sent, delete_mail)


def prune_log(days: int) -> int:
    """Delete the log entries that are older than `days`, and return their number."""
    before = timezone.now() - timedelta(days=days)
    # The log's index is by type and time.
    types = list(Activity.objects.order_by().values_list("type", flat=True).distinct())
    return sum(delete_in_batches(Activity.objects.filter(type=type, at__lt=before)) for type in types)
