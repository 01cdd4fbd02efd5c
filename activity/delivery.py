"""Posts to listeners and schedules: signed, at least once, and retried for a day."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from activity.models import Activity, WebhookDelivery
from activity.signing import signed_headers
from integrations import leases, network, vault
from integrations.credentials import add_token
from integrations.lanes import Lane
from integrations.models import Endpoint, Run
from integrations.text import one_line
from integrations.times import iso
from integrations.wakeups import wake

logger = logging.getLogger("mailward.delivery")

Status = WebhookDelivery.Status
RETRY_FOR = timedelta(days=1)
POSTS_AT_ONCE = 8
ANSWER_SECONDS = 30


def prepare(endpoint: Endpoint, activity: Activity, more: dict[str, Any], run: Run | None) -> WebhookDelivery:
    data = {**activity.data, **more}
    if activity.context:
        data |= {"context": activity.context, "subscriber": activity.subscriber or None}
    return WebhookDelivery(
        endpoint_id=endpoint.pk,
        payload={"type": activity.type, "timestamp": iso(activity.at), "data": data},
        run=run,
        mail_id=activity.mail_id,
        due_at=activity.at,
        give_up_at=activity.at + RETRY_FOR,
    )


def queue(deliveries: Sequence[WebhookDelivery]) -> None:
    Run.objects.bulk_create([delivery.run for delivery in deliveries if delivery.run])
    WebhookDelivery.objects.bulk_create(deliveries)
    for endpoint_id in {delivery.endpoint_id for delivery in deliveries}:
        wake("activity.deliver", endpoint_id)


def replay(delivery: WebhookDelivery) -> None:
    """Post it again now, under the same webhook-id and with what is left of its sends."""
    now = timezone.now()
    WebhookDelivery.objects.filter(pk=delivery.pk).update(
        status=Status.PENDING, due_at=now, lease=None, give_up_at=now + RETRY_FOR
    )
    wake("activity.deliver", delivery.endpoint_id)


def wake_due() -> None:
    due = leases.due(WebhookDelivery.objects.filter(endpoint__active=True))
    for endpoint_id in due.values_list("endpoint_id", flat=True).distinct():
        wake("activity.deliver", endpoint_id)


@dataclass(frozen=True)
class Post:
    delivery: WebhookDelivery
    token: str = field(repr=False)


@dataclass(frozen=True)
class Answer:
    # 0 if none came.
    status: int
    text: str
    retry_after: float | None = None


class DeliveryLane(Lane[Post, Answer]):
    """The posts to one endpoint."""

    def claim(self, under_way: Sequence[Post]) -> list[Post] | None:
        rows = WebhookDelivery.objects.filter(endpoint_id=self.key, endpoint__active=True)
        with transaction.atomic():
            claimed = leases.claim(
                rows.select_related("endpoint__secret", "run"), POSTS_AT_ONCE - len(under_way)
            )
            return [Post(delivery, _token_for(delivery)) for delivery in claimed] or None

    def work(self, job: Post) -> Answer:
        delivery, endpoint = job.delivery, job.delivery.endpoint
        body = json.dumps({**delivery.payload, **({"run_token": job.token} if job.token else {})})
        seconds = min(ANSWER_SECONDS, settings.MAILWARD_LEASE_SECONDS * 0.75)
        try:
            headers = signed_headers(vault.read(endpoint.secret), f"msg_{delivery.webhook_id.hex}", body)
            response = network.request(
                "POST", endpoint.url, body=body.encode(), headers=headers, seconds=seconds, max_bytes=2000
            )
        except (network.Unreachable, vault.VaultLocked) as error:
            return Answer(0, str(error))
        return Answer(response.status, one_line(response.body.decode(errors="replace")), response.retry_after)

    def settle(self, done: Sequence[tuple[Post, Answer]]) -> None:
        with transaction.atomic():
            for job, answer in done:
                _settle(job.delivery, answer)


def _token_for(delivery: WebhookDelivery) -> str:
    run, endpoint = delivery.run, delivery.endpoint
    return add_token(run)[0] if run and endpoint.allow_tools and endpoint.agent_id == run.agent_id else ""


def _settle(delivery: WebhookDelivery, answer: Answer) -> None:
    retry_at = leases.backoff(delivery.attempts, most=3600, retry_after=answer.retry_after)
    if 200 <= answer.status < 300:
        status = Status.DELIVERED
    else:
        status = Status.PENDING if timezone.now() < delivery.give_up_at else Status.FAILED
        fields = {"endpoint": delivery.endpoint.name, "mail_id": delivery.mail_id, "status": answer.status}
        logger.warning("A post was not taken", extra={"fields": fields})
    leases.finish(
        delivery,
        due_at=retry_at if status == Status.PENDING else None,
        status=status,
        answered_at=timezone.now(),
        answer_status=answer.status or None,
        # An error page may echo the request, token and all.
        answer=re.sub(r"mwr_[\w-]+", "mwr_***", answer.text),
    )
