"""The admin's front page: the set-up checklist, problems that need attention, and a chart of recent mail."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from activity.admin import health as endpoint_health
from activity.models import CREDENTIAL_REFUSED, HOOK_REFUSED, Activity, Listener, Schedule
from config.admin import chart
from email_tools.admin import mail_state
from email_tools.admin.agents import sending_problem
from email_tools.admin.connect import may_connect
from email_tools.admin.integrations import exposure
from email_tools.admin.scope import visible_activity, visible_sent_mail
from email_tools.claims import queue as claim_queue
from email_tools.drafts import notes
from email_tools.models import Erasure, OutboundMessage, Status
from inboxes.admin import health as inbox_health
from inboxes.admin import mailbox_status
from inboxes.admin.scope import visible_inboxes, visible_received_mail
from inboxes.models import Inbox, Message
from integrations.admin import scope
from integrations.admin.markup import badge, page_of, short, url_of, when
from integrations.models import Agent, ApiKey, Integration
from integrations.queue import heartbeats

# How long a mail that went wrong is listed.
_RECENT = timedelta(days=chart.DAYS)
_MAX_COUNT = 1000
_MAX_LISTED = 10


def context(request: HttpRequest, given: dict[str, Any]) -> dict[str, Any]:
    steps = _steps(request)
    needs = [
        *_mail_alerts(request),
        *_dropped_alerts(request),
        *_claim_alerts(request),
        *_inbox_alerts(request),
        *_agent_alerts(request),
        *_hook_alerts(request),
        *_system_alerts(request),
    ]
    return given | {
        "steps": [] if all(done for *_, done in steps) else steps,
        "offer_connect": may_connect(request),
        "exposures": exposure(Integration.objects.all()) if scope.is_admin(request) else [],
        "needs": [(badge(word), text, url) for word, text, url in needs],
        "chart": chart.context(request),
    }


def _steps(request: HttpRequest) -> list[tuple[str, str, bool]]:
    receiving = [
        ("Add an inbox", url_of(Inbox, "add"), visible_inboxes(request).exists()),
        ("Receive a mail, or a test message", url_of(Inbox), visible_received_mail(request).exists()),
    ]
    if not scope.is_admin(request):
        return receiving if request.user.has_perm("inboxes.add_inbox") else []
    # What the first start makes for the sandbox does not count, because it sends nothing out.
    real = Integration.objects.exclude(provider=Integration.Provider.SANDBOX)
    agents = Agent.objects.filter(integration__in=real)
    left = OutboundMessage.objects.filter(left_at__isnull=False, sent_at__isnull=False, notice=False)
    left = left.exclude(account__startswith=mail_state.SANDBOX_ACCOUNT)
    has_sent = real.filter(Exists(left.filter(integration=OuterRef("pk")))).exists()
    by_mailbox = real.filter(provider=Integration.Provider.MAILBOX).exists()
    first = "Connect a mailbox" if by_mailbox else "Connect Postmark or Resend"
    return [
        (first, url_of(Inbox, "connect") if by_mailbox else url_of(Integration, "add"), real.exists()),
        ("Create an agent", url_of(Agent, "add"), agents.exists()),
        (
            "Issue it a key",
            url_of(ApiKey, "add"),
            ApiKey.objects.filter(agent__in=agents, active=True).exists(),
        ),
        ("Send a mail with that key", url_of(OutboundMessage), has_sent),
        *receiving,
    ]


def _counted(rows: QuerySet[Any], one: str, many: str) -> str:
    """Return a text such as '3 mails wait', or '' for no rows. Counting stops at a limit, to stay quick."""
    count = rows.order_by("-pk").values("pk")[:_MAX_COUNT].count()
    number = f"{count}{'+' * (count == _MAX_COUNT)}"
    return f"{number} {one if count == 1 else many}" if count else ""


def _mail_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    # With `created_at__gt`, SQLite would read all recent mail of a member's agent, whatever its status.
    recent = ~Q(created_at__lte=timezone.now() - _RECENT) & Q(repeated_as__isnull=True)
    mail = visible_sent_mail(request)
    for status, condition, one, many in (
        (Status.PENDING_APPROVAL, Q(), "mail waits for approval", "mails wait for approval"),
        (Status.DRAFT, notes.held_up(), "draft is held up by its mailbox", "drafts are held up by a mailbox"),
        (Status.UNKNOWN, recent, "mail may or may not have left", "mails may or may not have left"),
        (Status.FAILED, recent, "mail could not be sent", "mails could not be sent"),
        (Status.QUEUED, Q(reason__gt=""), "mail is held back", "mails are held back"),
    ):
        if text := _counted(mail.filter(condition, status=status), one, many):
            listed = f"{url_of(OutboundMessage)}?status={status}"
            yield status, text, reverse("admin:approvals") if status == Status.PENDING_APPROVAL else listed


def _dropped_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    mails = mail_state.with_dropped_recipients(visible_sent_mail(request), timezone.now() - _RECENT)
    for mail in mails[:_MAX_LISTED]:
        text = f"Did not go to {', '.join(mail_state.dropped(mail))}: {mail.subject}"
        yield "recipient_dropped", short(text, 200), page_of(mail)
    if len(mails) > _MAX_LISTED:
        yield "recipient_dropped", "More mail has lost a recipient", f"{url_of(Activity)}?type=email.failed"


def _claim_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    threads = claim_queue.given_up().filter(inbox_id__in=scope.ids_of(visible_inboxes(request)))
    newest = threads.order_by("-given_up_mail_id").values_list("given_up_mail_id", flat=True)
    ids = [pk for pk in newest[: _MAX_LISTED + 1] if pk is not None]
    listed = Message.objects.filter(pk__in=ids[:_MAX_LISTED]).select_related("inbox")
    for mail in listed.order_by("-pk"):
        text = f"No answer after three claims, in {mail.inbox.name}: {short(str(mail), 200)}"
        yield "unanswered", text, page_of(mail)
    if len(ids) > _MAX_LISTED:
        yield "unanswered", "All mail with no answer after three claims", f"{url_of(Message)}?status=given+up"


def _inbox_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    suspects = inbox_health.suspects(visible_inboxes(request))
    problems = ((inbox, found) for inbox in suspects if (found := inbox_health.problem_of(inbox)))
    for inbox, (word, text) in islice(problems, _MAX_LISTED):
        yield word, f"Inbox {inbox.name}: {text}", page_of(inbox)
    for inbox, problem in mailbox_status.alerts(visible_inboxes(request)):
        yield "failing", f"Inbox {inbox.name}: {problem}", page_of(inbox)


def _agent_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    agents = scope.visible_agents(request).filter(active=True)
    suspect = Q(integration__active=False)
    if not scope.is_admin(request):  # An admin is told about the integration instead.
        suspect |= Q(integration__provider=Integration.Provider.MAILBOX)
    suspects = agents.filter(suspect).select_related("integration__inbox__owner").iterator()
    problems = ((agent, found) for agent in suspects if (found := sending_problem(agent)))
    for agent, problem in islice(problems, _MAX_LISTED):
        yield problem.word, f"Agent {agent.name}: {problem.text}", page_of(agent)
    # Such a call is logged once an hour, so a program that still has the key shows within two.
    since = timezone.now() - timedelta(hours=2)
    refused = visible_activity(request).filter(type=CREDENTIAL_REFUSED, at__gt=since).order_by("-at")
    texts: dict[str, Activity] = {}
    for entry in refused[:_MAX_COUNT]:
        if (credential := entry.data.get("credential", "run token")) != "run token":
            of_agent = f" of {entry.data['agent']}" if "agent" in entry.data else ""
            texts.setdefault(f"A program still calls with the revoked {credential}{of_agent}", entry)
    for text, entry in islice(texts.items(), _MAX_LISTED):
        yield "revoked", text, page_of(entry)


def _hook_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    since = timezone.now() - timedelta(hours=2)
    refused = visible_activity(request).filter(type=HOOK_REFUSED, at__gt=since).order_by("-at")
    newest: dict[str, Activity] = {}
    for entry in refused[:_MAX_COUNT]:
        if not entry.data.get("erased"):
            newest.setdefault(f"{entry.data['kind']} {entry.data['name']}", entry)
    for target, entry in islice(newest.items(), _MAX_LISTED):
        text = f"A post to the {target} was refused ({when(entry.at)}). {entry.data['detail']}"
        yield "refused", short(text, 300), page_of(entry)


def _system_alerts(request: HttpRequest) -> Iterator[tuple[str, str, str]]:
    if not scope.is_admin(request):
        return
    mailboxes = Integration.objects.filter(active=True, provider=Integration.Provider.MAILBOX)
    failing = filter(Integration.sending_problem, mailboxes.select_related("inbox__owner"))
    for one in islice(failing, _MAX_LISTED):
        yield "failing", f"{one.name} cannot send. {one.sending_problem()}", page_of(one)
    failed_erasures = Erasure.objects.filter(attempts__gt=0, lease=None)
    if text := _counted(failed_erasures, "deletion or erasure has", "deletions or erasures have"):
        yield "failing", f"{text} failed, and will be tried again", url_of(Erasure)
    for model in (Listener, Schedule):
        for row in endpoint_health.with_problem(model.objects.all()).exclude(problem_code="")[:_MAX_LISTED]:
            if found := endpoint_health.problem_of(row):
                yield found.word, f"{model.__name__} {row.name}: {found.text}", page_of(row)
    for part in heartbeats.silent():
        yield "failing", f"No heartbeat from {part}. Check that it is running.", ""
