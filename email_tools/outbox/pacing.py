"""Keeps a provider account within the rate limit that its answers announce.

Requests are counted in a `RateWindow` row before they are made, so all workers share one allowance.
The provider's headers then correct the count, since other programs may use the same account.
An account has no row, and is not paced, until an answer has announced a limit.
"""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from email_tools.models import RateWindow
from integrations.models import Integration
from integrations.providers import PROVIDERS, Accepted, Deferred, Outcome

# The headers don't give a window's length. Resend's is a second; a longer one shows in `reset_seconds`.
WINDOW = timedelta(seconds=1)
# A cap, so that one absurd header cannot stop an account for long.
LONGEST_PAUSE_SECONDS = 60
DEFAULT_PAUSE_SECONDS = 5


def lock_window(integration: Integration) -> RateWindow | None:
    """Lock and return the account's current window, or None if the account is not paced.

    An expired window is refilled in memory. `spend` saves that.
    """
    if not PROVIDERS[integration.provider].announces_rate_limit:
        return None
    window = RateWindow.objects.select_for_update().filter(integration=integration).first()
    if window and window.resets_at <= timezone.now():
        window.remaining = window.limit
        window.resets_at = timezone.now() + WINDOW
    return window


def spend(window: RateWindow, requests: int) -> None:
    """Count requests that are about to be made against a window that `lock_window` returned."""
    if requests:
        window.remaining -= requests
        window.save(update_fields=["remaining", "resets_at"])


def throttle_seconds(outcome: Deferred) -> float:
    """Return how long to wait after a 429. Unlike a backoff, it does not grow with each attempt."""
    if outcome.retry_after is not None:
        return max(outcome.retry_after, 1)
    if outcome.rate_limit:
        return max(outcome.rate_limit.reset_seconds, 1)
    return DEFAULT_PAUSE_SECONDS


def record_outcomes(integration: Integration, outcomes: Sequence[Outcome]) -> None:
    """Update the account's pause and its window from the outcomes of some sends."""
    _pause_if_throttled(integration, outcomes)
    if PROVIDERS[integration.provider].announces_rate_limit:
        _correct_window(integration, outcomes)


def _pause_if_throttled(integration: Integration, outcomes: Sequence[Outcome]) -> None:
    waits = [
        throttle_seconds(outcome)
        for outcome in outcomes
        if isinstance(outcome, Deferred)
        and (outcome.throttled or outcome.out_of_quota or outcome.login_refused)
    ]
    if waits:
        until = timezone.now() + timedelta(seconds=min(max(waits), LONGEST_PAUSE_SECONDS))
        # A longer pause, from an answer that came just before, stays in force.
        Integration.objects.filter(pk=integration.pk).exclude(paused_until__gt=until).update(
            paused_until=until
        )


def _correct_window(integration: Integration, outcomes: Sequence[Outcome]) -> None:
    """Lower our count to the provider's. It is never raised: requests in flight may not be in theirs yet."""
    announced = [o.rate_limit for o in outcomes if isinstance(o, Accepted | Deferred) and o.rate_limit]
    if not announced:
        if any(isinstance(outcome, Accepted) for outcome in outcomes):
            # The provider no longer announces a limit.
            RateWindow.objects.filter(integration=integration).delete()
        return
    # Answers come back in any order, and within a window the lowest count is the newest.
    newest = min(announced, key=lambda rate_limit: rate_limit.remaining)
    resets_at = timezone.now() + timedelta(seconds=min(newest.reset_seconds, LONGEST_PAUSE_SECONDS))
    with transaction.atomic():
        window, _ = RateWindow.objects.select_for_update().get_or_create(
            integration=integration,
            defaults={"limit": newest.limit, "remaining": newest.remaining, "resets_at": resets_at},
        )
        window.limit = newest.limit
        window.remaining = min(window.remaining, newest.remaining)
        if window.remaining == 0:
            window.resets_at = max(window.resets_at, resets_at)
        window.save()
