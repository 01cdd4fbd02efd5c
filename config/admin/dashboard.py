"""The admin's front page: the set-up checklist, problems that need attention, and a chart of recent mail."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from activity.models import Activity, EndpointHealth, Listener, Schedule, WebhookDelivery
from email_tools.admin.connect import may_connect
from email_tools.admin.integrations import exposure
from email_tools.admin.scope import activity_conditions, visible_sent_mail
from email_tools.claims import queue as claim_queue
from email_tools.drafts import notes
from email_tools.models import OutboundMessage, Status
from inboxes.admin import mailbox_status
from inboxes.admin.scope import visible_inboxes, visible_received_mail
from inboxes.models import Inbox, Message
from integrations.admin import scope
from integrations.admin.markup import badge, page_of, short, url_of
from integrations.models import Agent, ApiKey, Endpoint, Integration
from integrations.queue import heartbeats

DAYS = 14
SERIES = {
    "sent": "email.sent",
    "received": "message.received",
    "bounced": "email.bounced",
    "refused": "email.refused",
}
_MAX_COUNT = 1000
_MAX_LISTED_THREADS = 10


def context(request: HttpRequest, given: dict[str, Any]) -> dict[str, Any]:
    steps = _steps(request)
    needs = [
        *_mail_alerts(request),
        *_claim_alerts(request),
        *_inbox_alerts(request),
        *_system_alerts(request),
    ]
    return given | {
        "steps": [] if all(done for *_, done in steps) else steps,
        "offer_connect": may_connect(request),
        "exposures": exposure(Integration.objects.all()) if scope.is_admin(request) else [],
        "needs": [(badge(word), text, url) for word, text, url in needs],
        "chart": _chart(request),
    }


def _steps(request: HttpRequest) -> list[tuple[str, str, bool]]:
    receiving = [
        ("Add an inbox", url_of(Inbox, "add"), visible_inboxes(request).exists()),
        ("Receive a mail, or a test message", url_of(Inbox), visible_received_mail(request).exists()),
    ]
    if not scope.is_admin(request):
        return receiving if request.user.has_perm("inboxes.add_inbox") else []
    real = Integration.objects.exclude(provider=Integration.Provider.SANDBOX)
    left = OutboundMessage.objects.filter(status__in=[Status.SENT, Status.DELIVERED])
    by_mailbox = real.filter(provider=Integration.Provider.MAILBOX).exists()
    first = "Connect a mailbox" if by_mailbox else "Connect Postmark or Resend"
    return [
        (first, url_of(Inbox, "connect") if by_mailbox else url_of(Integration, "add"), real.exists()),
        ("Create an agent", url_of(Agent, "add"), Agent.objects.exists()),
        ("Issue it a key", url_of(ApiKey, "add"), ApiKey.objects.exists()),
        ("Send a mail with that key", url_of(OutboundMessage), left.exists()),
        *receiving,
    ]


def _counted(rows: QuerySet[Any], one: str, many: str) -> str:
    """Return a text such as '3 mails wait', or '' for no rows. Counting stops at a limit, to stay quick."""
    count = rows.order_by("-pk").values("pk")[:_MAX_COUNT].count()
    number = f"{count}{'+' * (count == _MAX_COUNT)}"
    return f"{number} {one if count == 1 else many}" if count else ""


def _mail_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    recent = Q(created_at__gt=timezone.now() - timedelta(days=DAYS), repeated_as__isnull=True)
    mail = visible_sent_mail(request)
    for status, condition, one, many in (
        (Status.PENDING_APPROVAL, Q(), "mail waits for approval", "mails wait for approval"),
        (Status.DRAFT, notes.held_up(), "draft is held up by its mailbox", "drafts are held up by a mailbox"),
        (Status.UNKNOWN, recent, "mail may or may not have left", "mails may or may not have left"),
        (Status.FAILED, recent, "mail could not be sent", "mails could not be sent"),
        (Status.QUEUED, Q(reason__gt=""), "mail is held back", "mails are held back"),
    ):
        if text := _counted(mail.filter(condition, status=status), one, many):
            yield status, text, f"{url_of(OutboundMessage)}?status={status}"


def _claim_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    threads = claim_queue.given_up().filter(inbox_id__in=scope.ids_of(visible_inboxes(request)))
    newest = threads.order_by("-given_up_mail_id").values_list("given_up_mail_id", flat=True)
    ids = [pk for pk in newest[: _MAX_LISTED_THREADS + 1] if pk is not None]
    listed = Message.objects.filter(pk__in=ids[:_MAX_LISTED_THREADS]).select_related("inbox")
    for mail in listed.order_by("-pk"):
        text = f"No answer after three claims, in {mail.inbox.name}: {short(str(mail), 200)}"
        yield "unanswered", text, page_of(mail)
    if len(ids) > _MAX_LISTED_THREADS:
        yield "unanswered", "All mail with no answer after three claims", f"{url_of(Message)}?status=given+up"


def _inbox_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    for inbox in visible_inboxes(request).filter(active=True, last_error__gt="")[:10]:
        yield "failing", f"Inbox {inbox.name}: {inbox.last_error}", page_of(inbox)
    for inbox, problem in mailbox_status.alerts(visible_inboxes(request)):
        yield "failing", f"Inbox {inbox.name}: {problem}", page_of(inbox)


def _system_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    if not scope.is_admin(request):
        return
    mailboxes = Integration.objects.filter(active=True, provider=Integration.Provider.MAILBOX)
    for integration in mailboxes.select_related("inbox__owner"):
        if problem := integration.sending_problem():
            yield "failing", f"{integration.name} cannot send. {problem}", page_of(integration)
    retried = Q(due_at__isnull=False, answered_at__isnull=False)
    given_up = Q(status=WebhookDelivery.Status.FAILED, created_at__gt=timezone.now() - timedelta(days=3))
    ids = {
        pk
        for condition in (retried, given_up)
        for pk in WebhookDelivery.objects.filter(condition).values_list("endpoint_id", flat=True).distinct()
    }
    for endpoint in Endpoint.objects.filter(pk__in=ids, active=True)[:10]:
        yield (
            "failing",
            f"Webhooks to {endpoint.name} are failing",
            f"{url_of(WebhookDelivery)}?to={endpoint.pk}",
        )
    gone = EndpointHealth.objects.filter(gone_at__isnull=False).values("endpoint_id")
    for model in (Listener, Schedule):
        for row in model.objects.filter(pk__in=gone, active=False)[:10]:
            yield "off", f"{row.name} was switched off, because its URL answered 410 Gone", page_of(row)
    for part in heartbeats.silent():
        yield "failing", f"No heartbeat from {part}. Check that it is running.", ""


def _chart(request: HttpRequest) -> dict[str, Any]:
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    parts = activity_conditions(request)
    days = {}
    for start in (midnight - timedelta(days=ago) for ago in reversed(range(DAYS))):
        # A query for each day is answered from the index alone.
        of_day = Activity.objects.filter(
            type__in=SERIES.values(), at__gte=start, at__lt=start + timedelta(days=1)
        )
        counts: Counter[str] = Counter()
        for part in parts:
            counts.update(dict(of_day.filter(part).values_list("type").annotate(count=Count("*"))))
        days[start] = {name: counts[type] for name, type in SERIES.items()}
    top = max(count for counts in days.values() for count in counts.values())
    return {
        "top": top,
        "totals": [(name, type, sum(day[name] for day in days.values())) for name, type in SERIES.items()],
        "days": [
            (start, [(name, count, count and max(100 * count // top, 2)) for name, count in counts.items()])
            for start, counts in days.items()
        ],
    }
