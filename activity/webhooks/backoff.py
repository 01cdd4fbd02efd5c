"""Backs off from an endpoint that is down (a circuit breaker).

Every delivery has its own retry times, so a dead endpoint would get several attempts for each
delivery in its backlog. Instead, once enough deliveries in a row have failed, the endpoint is paused
and gets one delivery at a time as a probe. The first success ends the pause.
"""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from activity.models import EndpointHealth, WebhookDelivery
from integrations.queue import leases

FAILURES_BEFORE_PAUSE = 10
# The longest pause between probes. A probe needs a due delivery, so a small backlog may wait longer.
MAX_PROBE_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 3600


def lock_due(deliveries: QuerySet[WebhookDelivery], endpoint_id: int, count: int) -> list[WebhookDelivery]:
    """Lock up to `count` of the endpoint's deliveries that may be attempted now."""
    paused = EndpointHealth.objects.filter(endpoint_id=endpoint_id, next_probe_at__isnull=False)
    health = paused.select_for_update().first()
    if health is None:
        return leases.lock_due(deliveries, count)

    now = timezone.now()
    due = leases.due(deliveries).select_for_update(skip_locked=True, of=["self"])
    # A delivery at the end of its retry period gets a last attempt, so that none fails untried.
    chosen = list(due.filter(give_up_at__lte=now).order_by("give_up_at")[:count])
    if chosen or (health.next_probe_at and health.next_probe_at > now):
        return chosen

    # Probe with the least-tried delivery, from each end of the backlog in turn, so that payloads
    # which the receiver always rejects cannot keep a working endpoint paused.
    probe = due.order_by("attempts", "pk" if health.probes % 2 else "-pk").first()
    if probe is None:
        return []
    health.probes += 1
    health.next_probe_at = leases.backoff(health.probes + 1, max_seconds=MAX_PROBE_SECONDS)
    health.save()
    return [probe]


def record_failure(delivery: WebhookDelivery, retry_after: float | None) -> None:
    """Count a failed attempt, and pause the endpoint after too many. Retry-After lengthens a pause."""
    rows = EndpointHealth.objects.select_for_update()
    health, _ = rows.get_or_create(endpoint_id=delivery.endpoint_id)
    # Only first attempts count. A retry that fails again may just be a payload that is always rejected.
    if delivery.attempts == 1:
        health.failures += 1
    if health.failures >= FAILURES_BEFORE_PAUSE and health.next_probe_at is None:
        health.next_probe_at = leases.backoff(1, max_seconds=MAX_PROBE_SECONDS)
    if health.next_probe_at and retry_after:
        asked_for = timezone.now() + timedelta(seconds=min(retry_after, MAX_RETRY_AFTER_SECONDS))
        health.next_probe_at = max(health.next_probe_at, asked_for)
    health.save()


def record_success(endpoint_id: int) -> None:
    """Forget the endpoint's failures. If it was paused, make its whole backlog due."""
    health = EndpointHealth.objects.filter(endpoint_id=endpoint_id, gone_at__isnull=True)
    found = health.select_for_update().first()
    if found is None:
        return
    if found.next_probe_at:
        # These failed because of the outage, and need not wait out their own backoff.
        now = timezone.now()
        waiting = WebhookDelivery.objects.filter(endpoint_id=endpoint_id, due_at__gt=now, lease__isnull=True)
        waiting.update(due_at=now)
    found.delete()


def reset(endpoint_id: int) -> None:
    """End the pause, because a person asked for an attempt now."""
    EndpointHealth.objects.filter(endpoint_id=endpoint_id, gone_at__isnull=True).delete()
