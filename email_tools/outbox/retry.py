"""Decides whether to retry a mail that the provider did not accept, or may have accepted.

`uncertain_since` is set on a mail once any attempt may have reached the provider. From then on the mail can
no longer be cancelled, and if we give up it is `unknown`, never `failed`.
"""

import hashlib
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import pacing
from email_tools.outbox.status_updates import StatusUpdates
from integrations.models import Integration
from integrations.providers import PROVIDERS, Deferred, Provider, Refused, Uncertain
from integrations.queue import leases

RETRY_FOR = timedelta(hours=24)
# Resend remembers an idempotency key for 24 hours.
SAFE_TO_REPEAT_FOR = timedelta(hours=23)
MAX_BACKOFF_SECONDS = 300
FIRST_LOOK_UP_AFTER = timedelta(seconds=5)


def account_fingerprint(integration: Integration) -> str:
    """Return a value that changes with the integration's provider, API URL or API key.

    After such a change we may be talking to another account, which has not seen our idempotency keys.
    """
    key = integration.api_key
    identity = f"{integration.api_url} {key.pk if key else 0} {key.version if key else 0}"
    return f"{integration.provider}:{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def _provider(message: OutboundMessage) -> Provider[Any]:
    """Return the provider that the last attempt went to."""
    return PROVIDERS[message.account.partition(":")[0]]


def give_up(updates: StatusUpdates, message: OutboundMessage, reason: str) -> None:
    """Stop trying. The mail is `failed` if it certainly was not sent, and `unknown` otherwise.

    For a provider without idempotency keys, an unknown mail is scheduled for a look-up by `reconcile`.
    """
    if message.uncertain_since is None:
        updates.change(message, left_at=None)
        updates.end(message, Status.FAILED, reason)
    else:
        asks = _provider(message).can_look_up and not _provider(message).idempotent
        look_up_at = timezone.now() + FIRST_LOOK_UP_AFTER if asks else None
        updates.end(message, Status.UNKNOWN, reason, due_at=look_up_at)


def postpone(updates: StatusUpdates, message: OutboundMessage, reason: str, until: datetime) -> None:
    """Put the mail back into the queue until the given time."""
    # Add a timeline event for a new reason and for the first ten attempts, not for a whole day of retries.
    if reason != message.reason or (message.status == Status.SENDING and message.attempts <= 10):
        updates.event(message, "deferred", reason)
    updates.change(message, status=Status.QUEUED, reason=reason, due_at=until, lease=None)


def record_failure(
    updates: StatusUpdates, message: OutboundMessage, outcome: Refused | Deferred | Uncertain
) -> None:
    """Record an attempt that did not end in `Accepted`: schedule a retry, or give up."""
    if message.uncertain_since and _provider(message).marks_hand_over and not isinstance(outcome, Uncertain):
        # This very attempt marked it, and has since got a clear answer.
        updates.change(message, uncertain_since=None, outcomes={})
    if isinstance(outcome, Refused):
        return give_up(updates, message, outcome.reason)
    if isinstance(outcome, Uncertain):
        updates.change(message, uncertain_since=message.uncertain_since or message.left_at)
        if outcome.final or not _provider(message).idempotent:
            return give_up(updates, message, outcome.reason)
    elif message.uncertain_since is None:
        # It certainly was not sent, so it no longer counts against the hourly limits.
        updates.change(message, left_at=None)
        if timezone.now() > (message.first_attempt_at or message.created_at) + RETRY_FOR:
            return give_up(updates, message, f"Not taken within 24 hours. {outcome.reason}")
    if isinstance(outcome, Deferred) and outcome.throttled:
        return _wait_out_throttling(updates, message, outcome)
    until = leases.backoff(message.attempts, max_seconds=MAX_BACKOFF_SECONDS, retry_after=outcome.retry_after)
    return postpone(updates, message, outcome.reason, until)


def _wait_out_throttling(updates: StatusUpdates, message: OutboundMessage, outcome: Deferred) -> None:
    """Requeue a throttled mail without counting the attempt, so that its backoff does not grow."""
    if outcome.reason != message.reason:
        updates.event(message, "deferred", outcome.reason)
    seconds = min(pacing.throttle_seconds(outcome), RETRY_FOR.total_seconds())
    updates.change(
        message,
        status=Status.QUEUED,
        reason=outcome.reason,
        due_at=timezone.now() + timedelta(seconds=seconds),
        lease=None,
        attempts=message.attempts - 1,
    )


def take_over(updates: StatusUpdates, message: OutboundMessage) -> None:
    """Handle a `sending` mail whose lease has expired, because its worker died or hangs.

    Unless the worker would have marked it first, it may have reached the provider, and is uncertain.
    """
    if _provider(message).marks_hand_over and message.uncertain_since is None:
        record_failure(updates, message, Deferred("The worker stopped before it had sent the mail."))
        return
    reason = "The worker stopped before the provider answered, so the mail may have gone out."
    record_failure(updates, message, Uncertain(reason=reason, retry_after=None, final=False))
