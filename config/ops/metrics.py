"""`/metrics`, for Prometheus.

Every figure is read from the database, so any web process reports on the whole installation. Only
unfinished work and the last hour of the log are counted, so a scrape costs the same however much is stored.
"""

import hmac
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from activity.models import TYPES, Activity, LogQuota, WebhookDelivery
from email_tools.claims import queue as claim_queue
from email_tools.models import Erasure, OutboundMessage, Status
from email_tools.outbox.claim import OUTGOING_STATUSES
from inboxes.idle import status as idle_status
from inboxes.models import ConversionCount, Inbox, PendingFetch
from inboxes.search import reindex
from inboxes.sync import history, polls
from inboxes.waiting import counts as waiter_counts
from inboxes.writeback import dispatcher as write_back
from inboxes.writeback import failures as write_failures
from integrations.lib.errors import Refusal, not_found
from integrations.lib.http import as_refusal, bearer, refusal_response
from integrations.models import Endpoint, Integration
from integrations.queue import heartbeats

_OPEN = [Status.DRAFT, Status.PENDING_APPROVAL, *OUTGOING_STATUSES, Status.UNKNOWN, Status.FAILED]


def metrics(request: HttpRequest) -> HttpResponse:
    try:
        if not settings.MAILWARD_METRICS_TOKEN:
            raise not_found("route", "Set MAILWARD_METRICS_TOKEN to open /metrics.")
        given = bearer(request).encode(errors="replace")
        if not hmac.compare_digest(given, settings.MAILWARD_METRICS_TOKEN.encode()):
            hint = "Send `Authorization: Bearer <MAILWARD_METRICS_TOKEN>`."
            raise Refusal("unauthenticated", "The metrics token is missing or wrong.", hint=hint)
        registry = CollectorRegistry()
        registry.register(_DatabaseCollector())
        return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
    except Exception as error:
        return refusal_response(as_refusal(error))


class _DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        silent = heartbeats.silent()
        alive = ((part, name not in silent) for part, name in heartbeats.PARTS.items())
        yield _gauge("up", "0 if that part is known to be down.", "part", alive)
        yield from _sending()
        yield from _receiving()
        yield _write_failures()
        yield _claims()
        yield from _webhooks()
        yield _refusals()
        yield _conversions()
        yield from _erasures()


def _gauge(name: str, description: str, label: str, values: Iterable[tuple[str, float]]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"mailward_{name}", description, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family


def _age(timestamp: datetime | None) -> float:
    return round(max((timezone.now() - timestamp).total_seconds(), 0), 3) if timestamp else 0


def _counts(rows: QuerySet[Any], column: str) -> dict[Any, int]:
    return dict(rows.order_by().values_list(column).annotate(count=Count("*")))


def _sending() -> Iterator[GaugeMetricFamily]:
    queues: dict[str, QuerySet[Any]] = {
        "send": OutboundMessage.objects.filter(status__in=OUTGOING_STATUSES),
        "listeners": WebhookDelivery.objects.filter(endpoint__active=True),
        "notices": PendingFetch.objects.filter(inbox__active=True),
        "write_back": write_back.runnable(),
    }
    lags = (
        (name, _age(rows.filter(due_at__isnull=False).aggregate(at=Min("due_at"))["at"]))
        for name, rows in queues.items()
    )
    yield _gauge("queue_age_seconds", "How long the oldest due work has waited for a worker.", "queue", lags)

    waiting = queues["send"].values_list("integration_id")
    since = dict(waiting.annotate(at=Min(Coalesce("scheduled_at", "created_at"))))
    ages = ((name, _age(since.get(pk))) for pk, name in Integration.objects.values_list("pk", "name"))
    yield _gauge("unsent_age_seconds", "How late the oldest unsent mail is.", "integration", ages)

    held = _counts(OutboundMessage.objects.filter(status__in=_OPEN), "status")
    statuses = ((status.value, held.get(status, 0)) for status in _OPEN)
    yield _gauge("outbox_mail", "Mail that has not left, or may not have.", "status", statuses)

    recent = Activity.objects.filter(type__in=TYPES, at__gt=timezone.now() - timedelta(hours=1))
    logged = _counts(recent, "type")
    outcomes = ((name, logged.get(name, 0)) for name in TYPES)
    yield _gauge("events_last_hour", "Entries of the activity log in the last hour.", "type", outcomes)


def _receiving() -> Iterator[GaugeMetricFamily]:
    due_since = Coalesce("next_poll_at", "last_checked_at", "created_at")
    lags = ((name, _age(at)) for name, at in polls.mailboxes().values_list("name", due_since))
    yield _gauge("poll_lag_seconds", "How long a mailbox's poll is overdue.", "inbox", lags)
    errors = Inbox.objects.filter(active=True).values_list("name", "last_error")
    failing = ((name, bool(error)) for name, error in errors)
    yield _gauge("inbox_failing", "1 if the inbox has a last_error.", "inbox", failing)
    with_app = Inbox.objects.filter(active=True, oauth_app__isnull=False)
    rows = with_app.only("name", "oauth_app", "oauth_refresh_token", "sign_in_again")
    unconnected = ((row.name, row.consent_state != "connected") for row in rows)
    yield _gauge(
        "inbox_needs_sign_in", "1 if the mailbox has no OAuth grant that works.", "inbox", unconnected
    )
    described = idle_status.describe_all().items()
    idling = ((name, one.state == "connected") for name, one in described if one.state != "unsupported")
    yield _gauge("idle_connected", "1 if a worker holds the mailbox's IDLE connection.", "inbox", idling)
    imports = history.unfinished().values_list("inbox__name", "remaining")
    left = ((name, remaining) for name, remaining in imports if remaining is not None)
    yield _gauge(
        "history_remaining", "At most this many older mails are still to be imported.", "inbox", left
    )
    description = "Received mails whose search entry is waiting to be rebuilt."
    yield GaugeMetricFamily("mailward_search_entries_outdated", description, value=reindex.remaining())
    description = "API calls that are waiting for mail."
    yield GaugeMetricFamily("mailward_waiting_calls", description, value=waiter_counts.total())


def _write_failures() -> GaugeMetricFamily:
    retried = _counts(write_failures.failing().exclude(due_at=None), "inbox")
    given_up = _counts(write_failures.failing().filter(due_at=None), "inbox")
    description = "Write-back jobs that keep failing: being retried, or given up."
    family = GaugeMetricFamily("mailward_write_back_failures", description, labels=["inbox", "state"])
    for pk, name in polls.mailboxes().filter(sync=Inbox.Sync.TWO_WAY).values_list("pk", "name"):
        for state, counts in (("retrying", retried), ("given_up", given_up)):
            family.add_metric([name, state], counts.get(pk, 0))
    return family


def _claims() -> GaugeMetricFamily:
    description = "Open threads that a worker can claim, and those given up after three claims."
    family = GaugeMetricFamily("mailward_claim_threads", description, labels=["inbox", "state"])
    since = timezone.now() - timedelta(days=claim_queue.DEFAULT_SINCE_DAYS)
    claimable, given_up = claim_queue.count_by_inbox(since), _counts(claim_queue.given_up(), "inbox")
    for pk, name in Inbox.objects.values_list("pk", "name"):
        family.add_metric([name, "claimable"], claimable[pk])
        family.add_metric([name, "given_up"], given_up.get(pk, 0))
    return family


def _webhooks() -> Iterator[GaugeMetricFamily]:
    retried = _counts(
        WebhookDelivery.objects.filter(due_at__isnull=False, answered_at__isnull=False), "endpoint"
    )
    given_up = _counts(WebhookDelivery.objects.filter(status=WebhookDelivery.Status.FAILED), "endpoint")
    description = "Webhooks whose last attempt failed: being retried, or given up."
    family = GaugeMetricFamily("mailward_listener_failures", description, labels=["kind", "name", "state"])
    for pk, name, schedule in Endpoint.objects.filter(active=True).values_list("pk", "name", "schedule"):
        for state, counts in (("retrying", retried), ("given_up", given_up)):
            family.add_metric(["schedule" if schedule else "listener", name, state], counts.get(pk, 0))
    yield family


def _refusals() -> CounterMetricFamily:
    description = "Refused calls of the sending tools, those left out of the activity log included."
    family = CounterMetricFamily("mailward_refusals", description, labels=["agent", "code"])
    for quota in LogQuota.objects.filter(type="email.refused"):
        family.add_metric([quota.name, quota.code], quota.total)
    return family


def _conversions() -> CounterMetricFamily:
    family = CounterMetricFamily("mailward_conversions", "Conversions of files to text.", labels=["outcome"])
    totals = dict(ConversionCount.objects.values_list("outcome", "total"))
    for outcome in ConversionCount.Outcome.values:
        family.add_metric([outcome], totals.get(outcome, 0))
    return family


def _erasures() -> Iterator[GaugeMetricFamily]:
    counts = _counts(Erasure.objects.all(), "kind")
    waiting = ((kind, counts.get(kind, 0)) for kind in Erasure.Kind.values)
    yield _gauge("erasures_waiting", "Deletions and erasures that are not finished.", "kind", waiting)
    oldest = Erasure.objects.aggregate(at=Min("created_at"))["at"]
    description = "How long ago the oldest of them was asked for."
    yield GaugeMetricFamily("mailward_erasure_age_seconds", description, value=_age(oldest))
