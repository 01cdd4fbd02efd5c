"""What becomes of a mail that the provider did not take, or may have taken."""

import hashlib
from datetime import datetime, timedelta

from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import pacing
from email_tools.outbox.status_updates import StatusUpdates
from integrations.models import Integration
from integrations.providers import PROVIDERS, Deferred, Refused, Uncertain
from integrations.queue import leases

RETRY_FOR = timedelta(hours=24)
# Resend remembers an idempotency key for 24 hours.
SAFE_TO_REPEAT_FOR = timedelta(hours=23)
LONGEST_PAUSE = 300
FIRST_LOOK_UP = timedelta(seconds=5)


def account_mark(integration: Integration) -> str:
    """Changes whenever the integration may have become another account, which knows none of our keys."""
    key = integration.api_key
    rest = f"{integration.api_url} {key.pk if key else 0} {key.version if key else 0}"
    return f"{integration.provider}:{hashlib.sha256(rest.encode()).hexdigest()[:16]}"


def _idempotent(message: OutboundMessage) -> bool:
    return PROVIDERS[message.account.partition(":")[0]].idempotent


def why_not_repeat(message: OutboundMessage) -> str:
    """For mail that the provider may have: why another attempt could make a second copy."""
    if message.uncertain_since is None:
        return ""
    if message.account != account_mark(message.integration):
        return "The provider account changed before it confirmed this mail."
    if timezone.now() > message.uncertain_since + SAFE_TO_REPEAT_FOR:
        return f"The provider did not confirm this mail within 23 hours. {message.reason}"
    return ""


def give_up(journal: StatusUpdates, message: OutboundMessage, reason: str) -> None:
    """It is `failed` only if it surely never left."""
    if message.uncertain_since is None:
        journal.change(message, left_at=None)
        journal.end(message, Status.FAILED, reason)
    else:
        look_up_at = None if _idempotent(message) else timezone.now() + FIRST_LOOK_UP
        journal.end(message, Status.UNKNOWN, reason, due_at=look_up_at)


def wait(journal: StatusUpdates, message: OutboundMessage, reason: str, until: datetime) -> None:
    # A day of retries for one cause needs no line for each.
    if reason != message.reason or (message.status == Status.SENDING and message.attempts <= 10):
        journal.event(message, "deferred", reason)
    journal.change(message, status=Status.QUEUED, reason=reason, due_at=until, lease=None)


def record_failure(
    journal: StatusUpdates, message: OutboundMessage, outcome: Refused | Deferred | Uncertain
) -> None:
    """End the attempt that is under way."""
    if isinstance(outcome, Refused):
        return give_up(journal, message, outcome.reason)
    if isinstance(outcome, Uncertain):
        journal.change(message, uncertain_since=message.uncertain_since or message.left_at)
        if outcome.final or not _idempotent(message):
            return give_up(journal, message, outcome.reason)
    elif message.uncertain_since is None:
        journal.change(message, left_at=None)
        if timezone.now() > (message.first_attempt_at or message.created_at) + RETRY_FOR:
            return give_up(journal, message, f"Not taken within 24 hours. {outcome.reason}")
    if isinstance(outcome, Deferred) and outcome.throttled:
        return _wait_out_throttling(journal, message, outcome)
    until = leases.backoff(message.attempts, max_seconds=LONGEST_PAUSE, retry_after=outcome.retry_after)
    return wait(journal, message, outcome.reason, until)


def _wait_out_throttling(journal: StatusUpdates, message: OutboundMessage, outcome: Deferred) -> None:
    """The account was too busy, which says nothing about this mail, so the attempt is not counted."""
    if outcome.reason != message.reason:
        journal.event(message, "deferred", outcome.reason)
    seconds = min(pacing.throttle_seconds(outcome), RETRY_FOR.total_seconds())
    journal.change(
        message,
        status=Status.QUEUED,
        reason=outcome.reason,
        due_at=timezone.now() + timedelta(seconds=seconds),
        lease=None,
        attempts=message.attempts - 1,
    )


def take_over(journal: StatusUpdates, message: OutboundMessage) -> None:
    """Its lease ran out: the worker died, or hangs, somewhere around the call to the provider."""
    reason = "The worker stopped before the provider answered, so the mail may have gone out."
    record_failure(journal, message, Uncertain(reason=reason, retry_after=None, final=False))
