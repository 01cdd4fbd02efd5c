"""A provider's delivery events, and the timeline that they build."""

from collections.abc import Mapping

from django.db.models import QuerySet

from email_tools.models import DeliveryEvent, OutboundMessage, Status, Suppression
from email_tools.outbox import status
from email_tools.outbox.status_updates import writing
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
    """Also one that is switched off: news of the mail that it sent is still true."""
    rows = Integration.objects.select_related("api_key", "signing_secret")
    for integration in rows.filter(events_token_digest=vault.digest(token)):
        return integration
    raise not_found("integration", "Copy the URL again from the integration's page in the admin.")


def receive(integration: Integration, headers: Mapping[str, str], body: bytes) -> None:
    with provider_faults():
        events = PROVIDERS[integration.provider].parse_events(account_of(integration), headers, body)
    for event in events:
        apply(integration, event)


def _mail_of(integration: Integration, event: Event) -> QuerySet[OutboundMessage]:
    # Mail that was never handed to the provider can have no news.
    attempted = OutboundMessage.objects.filter(integration=integration, attempts__gt=0)
    if event.outbound_id:
        return attempted.filter(uid=parse_id(event.outbound_id))
    if event.provider_id:
        return attempted.filter(provider_id=event.provider_id, sent_at__isnull=False)
    return attempted.none()


def apply(integration: Integration, event: Event) -> None:
    """An event for mail or a recipient that we don't know, or one that we have had, changes nothing."""
    key, recipient = vault.digest(event.key), addresses.comparable(event.recipient)
    with writing() as journal:
        for message in journal.lock(_mail_of(integration, event)):
            if recipient not in ("", *message.recipients) or message.events.filter(key=key).exists():
                continue
            status.mark_sent(journal, message, event.provider_id, at=message.left_at)
            if event.message_id:
                threads.remember([(event.message_id, message)])
                journal.change(message, due_at=None, lease=None)
            if event.type == "deferred":
                journal.event(message, event.type, event.detail, recipient=recipient, at=event.at, key=key)
            elif event.type != Status.SENT:
                status.reached(journal, message, event.type, recipient, event.detail, at=event.at, key=key)
            if event.suppress and (recipient or len(message.recipients) == 1):
                reason = f"{event.type.capitalize()}. {event.detail}".strip()
                row = Suppression(address=recipient or message.to, reason=reason, mail_id=message.uid)
                Suppression.objects.bulk_create([row], ignore_conflicts=True)


def timeline(message: OutboundMessage) -> list[DeliveryEvent]:
    """Oldest first."""
    first = DeliveryEvent(type=message.first_status, at=message.created_at)
    events = [first, *message.events.order_by("pk")]
    # A provider's clock is not ours, and often counts whole seconds: its news never precedes the send.
    for event in events:
        if event.key:
            event.at = max(event.at, message.sent_at or event.at)
    return sorted(events, key=lambda event: event.at)


def recipient_statuses(message: OutboundMessage) -> dict[str, str]:
    return {address: message.outcomes.get(address, message.status) for address in message.recipients}
