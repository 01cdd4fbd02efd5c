"""Sends webhooks to listeners and schedules. Each is signed, and is retried for a day until it succeeds."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from activity import tasks
from activity.models import SETTINGS_CHANGED, Activity, EndpointHealth, Listener, WebhookDelivery
from activity.webhooks import backoff, matching
from activity.webhooks.inbox_access import InboxAccess
from activity.webhooks.signing import signed_headers
from integrations import network, vault
from integrations.auth.credentials import add_token
from integrations.lib.errors import UserFacingError
from integrations.lib.text import one_line
from integrations.lib.times import iso
from integrations.models import Endpoint, Run
from integrations.queue import leases
from integrations.queue.dispatcher import Claim, Dispatcher
from integrations.queue.wakeups import wake

logger = logging.getLogger("mailward.delivery")

Status = WebhookDelivery.Status
RETRY_FOR = timedelta(days=1)
MAX_IN_FLIGHT = 8
TIMEOUT_SECONDS = 30
NO_INBOX_ACCESS = "Not sent: this listener no longer has access to that inbox."
GONE = "It answered 410 Gone, which asks for no more webhooks."


def prepare(
    endpoint: Endpoint, activity: Activity, extra_data: dict[str, Any], run: Run | None
) -> WebhookDelivery:
    """Build the unsaved delivery of a log entry. `extra_data` goes into the payload, but not the log."""
    data = {**activity.data, **extra_data}
    if activity.context:
        data |= {"context": activity.context, "subscriber": activity.subscriber or None}
    return WebhookDelivery(
        endpoint_id=endpoint.pk,
        payload={"type": activity.type, "timestamp": iso(activity.at), "data": data},
        run=run,
        mail_id=activity.mail_id,
        inbox_id=activity.inbox_id,
        due_at=activity.at,
        give_up_at=activity.at + RETRY_FOR,
    )


def queue(deliveries: Sequence[WebhookDelivery]) -> None:
    """Save the deliveries and their runs, and wake a worker for each endpoint."""
    Run.objects.bulk_create([delivery.run for delivery in deliveries if delivery.run])
    WebhookDelivery.objects.bulk_create(deliveries)
    for endpoint_id in {delivery.endpoint_id for delivery in deliveries}:
        wake(tasks.deliver, endpoint_id)


def replay(delivery: WebhookDelivery) -> None:
    """Send a webhook again now. It keeps its webhook-id, and its run keeps the sends it has left."""
    if not delivery.endpoint.active:
        raise UserFacingError(f"{delivery.endpoint.name} is switched off. Switch it on first.")
    listener = Listener.objects.filter(pk=delivery.endpoint_id).first()
    if listener and not InboxAccess([delivery]).allows(listener, delivery):
        raise UserFacingError(NO_INBOX_ACCESS)
    backoff.reset(delivery.endpoint_id)
    now = timezone.now()
    WebhookDelivery.objects.filter(pk=delivery.pk).update(
        status=Status.PENDING, due_at=now, lease=None, give_up_at=now + RETRY_FOR
    )
    wake(tasks.deliver, delivery.endpoint_id)


def wake_due() -> None:
    """Wake a worker for every active endpoint that has a delivery due."""
    due = leases.due(WebhookDelivery.objects.filter(endpoint__active=True))
    for endpoint_id in due.values_list("endpoint_id", flat=True).distinct():
        wake(tasks.deliver, endpoint_id)


@dataclass(frozen=True)
class WebhookRequest:
    delivery: WebhookDelivery
    token: str = field(repr=False)


@dataclass(frozen=True)
class WebhookResponse:
    # The HTTP status, or 0 if there was no response.
    status: int
    text: str
    retry_after: float | None = None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class DeliveryDispatcher(Dispatcher[WebhookRequest, WebhookResponse]):
    """Sends the due webhooks of one endpoint, which is a listener or a schedule."""

    def claim(self, in_flight: Sequence[WebhookRequest]) -> Claim[WebhookRequest]:
        rows = WebhookDelivery.objects.filter(endpoint_id=self.key, endpoint__active=True)
        slots = MAX_IN_FLIGHT - len(in_flight)
        if slots < 1:
            return Claim()
        with transaction.atomic():
            due = backoff.lock_due(rows.select_related("endpoint__secret", "run"), self.key, slots)
            if not due:
                return Claim()
            listener = Listener.objects.filter(pk=self.key).first()
            # The inbox's owner or grants may have changed since a delivery was queued.
            access = InboxAccess(due)
            allowed = []
            for delivery in due:
                if listener is None or access.allows(listener, delivery):
                    allowed.append(delivery)
                else:
                    leases.finish(
                        delivery,
                        due_at=None,
                        status=Status.FAILED,
                        answer_status=None,
                        answer=NO_INBOX_ACCESS,
                    )
            leases.take(allowed)
            jobs = [WebhookRequest(delivery, _token_for(delivery, listener)) for delivery in allowed]
        return Claim(jobs, more_due=not jobs)

    def work(self, job: WebhookRequest) -> WebhookResponse:
        delivery, endpoint = job.delivery, job.delivery.endpoint
        payload = dict(delivery.payload)
        if job.token:
            payload["run_token"] = job.token
        body = json.dumps(payload)
        # The request must end within the lease, or another worker would send the same webhook.
        seconds = min(TIMEOUT_SECONDS, settings.MAILWARD_LEASE_SECONDS * 0.75)
        try:
            headers = signed_headers(vault.read(endpoint.secret), f"msg_{delivery.webhook_id.hex}", body)
            response = network.request(
                "POST",
                endpoint.url,
                body=body.encode(),
                headers=headers,
                seconds=seconds,
                max_bytes=2000,
                public_only=False,
            )
        except (network.Unreachable, vault.VaultLocked) as error:
            return WebhookResponse(0, str(error))
        return WebhookResponse(
            response.status, one_line(response.body.decode(errors="replace")), response.retry_after
        )

    def record_results(self, done: Sequence[tuple[WebhookRequest, WebhookResponse]]) -> None:
        with transaction.atomic():
            # Record successes last: if any request of the batch succeeded, the endpoint is not down.
            for job, response in done:
                if response.status == HTTPStatus.GONE:
                    _switch_off(job.delivery.endpoint)
                elif not response.ok:
                    backoff.record_failure(job.delivery, response.retry_after)
            if any(response.ok for _, response in done):
                backoff.record_success(self.key)
            for job, response in done:
                _record_attempt(job.delivery, response)


def _token_for(delivery: WebhookDelivery, listener: Listener | None) -> str:
    """Issue a run token for this attempt, or return "" if the endpoint's settings do not allow one."""
    run, endpoint = delivery.run, delivery.endpoint
    if run is None or not endpoint.allow_tools or endpoint.agent_id != run.agent_id:
        return ""
    if listener and not matching.still_grants(listener, run, delivery):
        return ""
    return add_token(run)[0]


def _switch_off(endpoint: Endpoint) -> None:
    """Switch off an endpoint that responded 410 Gone, as the Standard Webhooks specification asks."""
    # An admin may have changed the URL while this request was in flight.
    if not Endpoint.objects.filter(pk=endpoint.pk, url=endpoint.url, active=True).update(active=False):
        return
    endpoint.revoke_tokens()
    EndpointHealth.objects.update_or_create(endpoint_id=endpoint.pk, defaults={"gone_at": timezone.now()})
    kind = "listener" if Listener.objects.filter(pk=endpoint.pk).exists() else "schedule"
    data = {
        "kind": kind,
        "name": endpoint.name,
        "changes": {"active": False},
        "before": {"active": True},
        "reason": GONE,
    }
    Activity.objects.create(type=SETTINGS_CHANGED, actor="Mailward", data=data)
    logger.warning("Switched off after a 410", extra={"fields": {"endpoint": endpoint.name}})


def _record_attempt(delivery: WebhookDelivery, response: WebhookResponse) -> None:
    """Store the response, and schedule a retry if the attempt failed and the retry period is not over."""
    retry_at = leases.backoff(delivery.attempts, max_seconds=3600, retry_after=response.retry_after)
    if response.ok:
        status = Status.DELIVERED
    elif response.status == HTTPStatus.GONE:
        status = Status.FAILED
    else:
        status = Status.PENDING if timezone.now() < delivery.give_up_at else Status.FAILED
        fields = {"endpoint": delivery.endpoint.name, "mail_id": delivery.mail_id, "status": response.status}
        logger.warning("A post was not taken", extra={"fields": fields})
    leases.finish(
        delivery,
        due_at=retry_at if status == Status.PENDING else None,
        status=status,
        answered_at=timezone.now(),
        answer_status=response.status or None,
        # An error page may echo the request, token and all.
        answer=re.sub(r"mwr_[\w-]+", "mwr_***", response.text),
    )
