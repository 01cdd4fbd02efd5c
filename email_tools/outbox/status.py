"""Records that the provider accepted a mail, and what then happened for each recipient.

Responses and webhooks can arrive late, twice or out of order, so a status only ever moves forwards.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.utils import timezone

from email_tools.models import OutboundMessage, Status, Suppression
from email_tools.outbox.status_updates import StatusUpdates
from integrations.providers import Accepted, Refused, Uncertain

# A recipient's status only moves to the right in this list. Here, `failed` means that the provider
# accepted the mail and then dropped that address.
_ORDER: list[str] = [Status.SENT, Status.FAILED, Status.DELIVERED, Status.BOUNCED, Status.COMPLAINED]
ACCEPTED_STATUSES = [Status.SENT, Status.DELIVERED, Status.BOUNCED, Status.COMPLAINED]
# Resend knows a mail's real Message-ID only once it has sent it, and usually says so in an event.
ASK_MESSAGE_ID_AFTER = timedelta(seconds=5)


def mark_sent(
    updates: StatusUpdates, message: OutboundMessage, provider_id: str, at: datetime | None = None
) -> None:
    """Mark the mail as sent, unless it already is.

    A send's response, a webhook and a look-up can each be the first to report it.
    """
    if message.sent_at is None:
        at = at or timezone.now()
        updates.change(
            message,
            status=Status.SENT,
            # An SMTP server may have refused some recipients before it took the mail.
            outcomes=dict.fromkeys(message.recipients, Status.SENT) | message.outcomes,
            sent_at=at,
            left_at=message.left_at or at,
            reason="",
            lease=None,
            due_at=None,
        )
        updates.event(message, Status.SENT, at=at)
        updates.log(message, Status.SENT)
    if provider_id and not message.provider_id:
        updates.change(message, provider_id=provider_id[:255])


def record_accepted(updates: StatusUpdates, message: OutboundMessage, outcome: Accepted) -> None:
    """Mark the mail as sent, and fail any recipients that the provider says it dropped."""
    mark_sent(updates, message, outcome.provider_id)
    for address, reason in outcome.rejected.items():
        known = message.events.filter(type=Status.FAILED, recipient=address).exists()
        if message.outcomes.get(address) in (Status.SENT, Status.FAILED) and not known:
            record_delivery_status(updates, message, Status.FAILED, address, reason)
    _suppress_rejected(message, outcome)


def record_rejected(updates: StatusUpdates, message: OutboundMessage, outcome: Refused | Uncertain) -> None:
    """Record the recipients that the server refused, for a mail that it has not confirmed."""
    if len(message.recipients) > 1:  # Otherwise the mail's own reason says it.
        for address, reason in outcome.rejected.items():
            updates.event(message, Status.FAILED, reason, recipient=address)
    _suppress_rejected(message, outcome)


def _suppress_rejected(message: OutboundMessage, outcome: Accepted | Refused | Uncertain) -> None:
    for address in sorted(outcome.suppress):
        suppress(message, address, outcome.rejected[address])


def suppress(message: OutboundMessage, address: str, reason: str) -> None:
    """Stop all further mail to an address, because of what happened to this mail."""
    row = Suppression(address=address, reason=reason, mail_id=message.uid)
    Suppression.objects.bulk_create([row], ignore_conflicts=True)


def record_delivery_status(
    updates: StatusUpdates,
    message: OutboundMessage,
    status: str,
    recipient: str = "",
    detail: str = "",
    *,
    at: datetime | None = None,
    key: str = "",
) -> None:
    """Advance one recipient of a sent mail to `status`, or all of them if `recipient` is empty.

    `key` identifies the webhook event, so that `tracking` can ignore a repeat of it.
    """
    outcomes = {
        address: max(old, status, key=_ORDER.index) if recipient in ("", address) else old
        for address, old in message.outcomes.items()
    }
    overall = _overall_status(outcomes.values())
    updates.change(
        message, outcomes=outcomes, status=overall, reason=detail if overall == status else message.reason
    )
    updates.event(message, status, detail, recipient=recipient, at=at, key=key)
    updates.log(message, status, recipient=recipient, detail=detail)


def _overall_status(statuses: Iterable[str]) -> str:
    """Return the most advanced status of any recipient. The mail is `failed` only if all of them are."""
    return max(
        (status for status in statuses if status != Status.FAILED), key=_ORDER.index, default=Status.FAILED
    )
