"""Applies a provider's delivery webhooks to sent mail, and reads a mail's timeline."""

from collections.abc import Mapping

from django.db.models import QuerySet

from email_tools.models import DeliveryEvent, OutboundMessage, Status, Suppression
from email_tools.outbox import status
from email_tools.outbox.status_updates import status_transaction
from inboxes import threads
from inboxes.access import parse_id
from integrations import vault
from integrations.lib import addresses
from integrations.lib.errors import not_found
from integrations.models import Integration
from integrations.providers import PROVIDERS, Event
from integrations.providers.accounts import account_of
from integrations.providers.webhook_errors import provider_faults


def integration_for(token: str) -> Integration:
    """Find the integration by the token in its webhook URL.

    One that is switched off is found too, because events about the mail it sent earlier still matter.
    """
    rows = Integration.objects.select_related("api_key", "signing_secret")
    if integration := rows.filter(events_token_digest=vault.digest(token)).first():
        return integration
    raise not_found("integration", "Copy the URL again from the integration's page in the admin.")


def receive(integration: Integration, headers: Mapping[str, str], body: bytes) -> None:
    """Verify and parse a webhook, and apply its events."""
    with provider_faults():
        events = PROVIDERS[integration.provider].parse_events(account_of(integration), headers, body)
    for event in events:
        apply(integration, event)


def _mail_of(integration: Integration, event: Event) -> QuerySet[OutboundMessage]:
    # Ignore events for mail that was never handed to the provider. While a mail awaits its files, its
    # `attempts` count fetches, not sends.
    attempted = OutboundMessage.objects.filter(integration=integration, attempts__gt=0)
    attempted = attempted.exclude(awaits_files=True)
    if event.outbound_id:
        return attempted.filter(uid=parse_id(event.outbound_id))
    if event.provider_id:
        return attempted.filter(provider_id=event.provider_id, sent_at__isnull=False)
    return attempted.none()


def apply(integration: Integration, event: Event) -> None:
    """Record one event, and suppress the address after a hard bounce or a complaint.

    A repeated event, or one for a mail or recipient that we don't know, changes nothing.
    """
    key, recipient = vault.digest(event.key), addresses.comparable(event.recipient)
    with status_transaction() as updates:
        for message in updates.lock(_mail_of(integration, event)):
            if recipient not in ("", *message.recipients) or message.events.filter(key=key).exists():
                continue
            status.mark_sent(updates, message, event.provider_id, at=message.left_at)
            if event.message_id:
                threads.remember([(event.message_id, message)])
                updates.change(message, due_at=None, lease=None)  # `reconcile` need not ask for it now.
            if event.type == "deferred":
                updates.event(message, event.type, event.detail, recipient=recipient, at=event.at, key=key)
            elif event.type != Status.SENT:
                status.record_delivery_status(
                    updates, message, event.type, recipient, event.detail, at=event.at, key=key
                )
            if event.suppress and (recipient or len(message.recipients) == 1):
                reason = f"{event.type.capitalize()}. {event.detail}".strip()
                row = Suppression(address=recipient or message.to, reason=reason, mail_id=message.uid)
                Suppression.objects.bulk_create([row], ignore_conflicts=True)


def timeline(message: OutboundMessage) -> list[DeliveryEvent]:
    """Return the mail's events, oldest first, starting with its acceptance by Mailward."""
    first = DeliveryEvent(type=message.first_status, at=message.created_at)
    if message.draft:
        first.detail = "Stored as a draft, for a person to review and send."
    events = [first, *message.events.order_by("pk")]
    # A provider's clock differs from ours and often counts whole seconds. Never show one of its events
    # (those with a key) as earlier than the send.
    for event in events:
        if event.key:
            event.at = max(event.at, message.sent_at or event.at)
    return sorted(events, key=lambda event: event.at)


def recipient_statuses(message: OutboundMessage) -> dict[str, str]:
    return {address: message.outcomes.get(address, message.status) for address in message.recipients}
