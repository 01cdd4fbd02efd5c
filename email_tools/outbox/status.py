"""What the provider is known to have done with a mail. Such knowledge only ever moves a status forwards."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox.status_updates import StatusUpdates
from integrations.providers import Accepted

# For one recipient, `failed` means that the provider took the mail and then dropped that address.
_ORDER: list[str] = [Status.SENT, Status.FAILED, Status.DELIVERED, Status.BOUNCED, Status.COMPLAINED]
TAKEN = [Status.SENT, Status.DELIVERED, Status.BOUNCED, Status.COMPLAINED]
# Resend knows a mail's real Message-ID only once it has sent it, and usually says so in an event.
ASK_MESSAGE_ID_AFTER = timedelta(seconds=5)


def mark_sent(
    journal: StatusUpdates, message: OutboundMessage, provider_id: str, at: datetime | None = None
) -> None:
    """The provider has the mail, whoever found that out. Only the first word of it is recorded."""
    if message.sent_at is None:
        at = at or timezone.now()
        journal.change(
            message,
            status=Status.SENT,
            outcomes=dict.fromkeys(message.recipients, Status.SENT),
            sent_at=at,
            left_at=message.left_at or at,
            reason="",
            lease=None,
            due_at=None,
        )
        journal.event(message, Status.SENT, at=at)
        journal.log(message, Status.SENT)
    if provider_id and not message.provider_id:
        journal.change(message, provider_id=provider_id[:255])


def accepted(journal: StatusUpdates, message: OutboundMessage, answer: Accepted) -> None:
    mark_sent(journal, message, answer.provider_id)
    for address, reason in answer.rejected.items():
        if message.outcomes.get(address) == Status.SENT:
            reached(journal, message, Status.FAILED, address, reason)


def reached(
    journal: StatusUpdates,
    message: OutboundMessage,
    status: str,
    recipient: str = "",
    detail: str = "",
    *,
    at: datetime | None = None,
    key: str = "",
) -> None:
    """One recipient of a taken mail, or with none given each of them, has got this far."""
    outcomes = {
        address: max(old, status, key=_ORDER.index) if recipient in ("", address) else old
        for address, old in message.outcomes.items()
    }
    overall = _overall(outcomes.values())
    journal.change(
        message, outcomes=outcomes, status=overall, reason=detail if overall == status else message.reason
    )
    journal.event(message, status, detail, recipient=recipient, at=at, key=key)
    journal.log(message, status, recipient=recipient, detail=detail)


def _overall(statuses: Iterable[str]) -> str:
    return max(
        (status for status in statuses if status != Status.FAILED), key=_ORDER.index, default=Status.FAILED
    )
