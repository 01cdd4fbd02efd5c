"""Finds the listeners and schedules that look switched on, but send nothing or fail."""

from datetime import timedelta
from typing import Any

from django.apps import apps
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from activity.models import EndpointHealth, Listener, WebhookDelivery
from integrations.admin.problems import Problem

GIVEN_UP_SHOWN_FOR = timedelta(days=3)
# A delivery whose last attempt failed, and that will be tried again. A replayed one may have succeeded.
RETRIED = Q(due_at__isnull=False, answered_at__isnull=False) & ~Q(answer_status__range=(200, 299))

_PROBLEMS = {
    "gone": Problem(
        "stopped",
        "It was switched off, because its URL answered 410 Gone, which asks for no more webhooks. "
        "To resume, fix the URL or the receiver, and tick Active.",
    ),
    "inbox_deleted": Problem("stopped", "Its inbox was deleted, so no event matches it. Choose another."),
    "inbox_off": Problem("stopped", "Its inbox is switched off, so no mail arrives."),
    "skipped": Problem("stopped", "Its agent is switched off, so it does not fire."),
    "paused": Problem(
        "failing",
        "Its webhooks are failing, so it is paused. Mailward tries one at a time, and posts the rest as "
        "soon as one is taken.",
    ),
    "retrying": Problem("failing", "Its webhooks are failing, and are being retried."),
    "given_up": Problem("failing", "A webhook of the last three days was given up. You can replay it."),
    "useless_token": Problem("failing", "Its agent is switched off, so its run tokens can call no tool."),
}


def with_problem(endpoints: QuerySet[Any]) -> QuerySet[Any]:
    """Annotate listeners or schedules with `problem_code`, which is empty for one that works."""
    health = EndpointHealth.objects.filter(endpoint_id=OuterRef("pk"))
    deliveries = WebhookDelivery.objects.filter(endpoint_id=OuterRef("pk"))
    failed = deliveries.filter(status=WebhookDelivery.Status.FAILED)
    cases: list[tuple[Any, str]] = [
        (Q(active=False) & Exists(health.filter(gone_at__isnull=False)), "gone"),
        (Q(active=False), ""),
    ]
    if endpoints.model is Listener:
        # By name, because that app imports this one.
        inbox = apps.get_model("inboxes", "Inbox").objects.filter(pk=OuterRef("inbox_id"))
        cases.append((Q(inbox_id__isnull=False) & ~Exists(inbox), "inbox_deleted"))
        cases.append((Q(event="message.received") & Exists(inbox.filter(active=False)), "inbox_off"))
    else:
        cases.append((Q(agent__active=False), "skipped"))
    cases += [
        (Exists(health.filter(next_probe_at__isnull=False)), "paused"),
        (Exists(deliveries.filter(RETRIED)), "retrying"),
        (Exists(failed.filter(created_at__gt=timezone.now() - GIVEN_UP_SHOWN_FOR)), "given_up"),
        (Q(allow_tools=True, agent__active=False), "useless_token"),
    ]
    code = Case(*(When(condition, then=Value(name)) for condition, name in cases), default=Value(""))
    annotated: QuerySet[Any] = endpoints.annotate(problem_code=code)
    return annotated


def problem_of(endpoint: Any) -> Problem | None:
    """Return the problem of a row from `with_problem`."""
    return _PROBLEMS.get(endpoint.problem_code)


def delivery_state(delivery: WebhookDelivery) -> str:
    """Return the word for a delivery. Its status says only `pending` until it ends."""
    if delivery.status != WebhookDelivery.Status.PENDING:
        return delivery.status
    if not delivery.endpoint.active:
        return "stopped"
    was_taken = 200 <= (delivery.answer_status or 0) < 300
    return "retrying" if delivery.answered_at and not was_taken else delivery.status
