"""The last check of due mail, and its claim under a lease."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import retry
from email_tools.outbox.status_updates import StatusUpdates, writing
from email_tools.policy import recipients
from email_tools.policy.limits import SendQuota
from inboxes import threads
from integrations.lib.db import column, placeholders
from integrations.lib.errors import Refusal
from integrations.models import Agent, Approval, Integration
from integrations.queue import leases

ON_ITS_WAY = [Status.SCHEDULED, Status.QUEUED, Status.SENDING]


def _ready_to_send(integration: Integration) -> QuerySet[OutboundMessage]:
    rows = OutboundMessage.objects.filter(integration=integration, status__in=ON_ITS_WAY)
    return rows.exclude(awaits_files=True)


def has_mail_due(integration: Integration, *, by: datetime) -> bool:
    return _ready_to_send(integration).filter(due_at__lte=by).exists()


def claim(integration: Integration, count: int, room: float) -> list[OutboundMessage] | None:
    """Lease up to `count` due mails, until their files fill `room` bytes. None if none is due."""
    with writing() as journal:
        if not (due := leases.lock_due(_ready_to_send(integration), count)):
            return None
        agents = Agent.objects.order_by().in_bulk({message.agent_id for message in due})
        senders = agents_that_may_send(agents.keys())
        suppressions = recipients.suppressed(address for message in due for address in message.recipients)
        departures = SendQuota(integration, list(agents.values()))
        leaving = []
        for message in due:
            message.agent, message.integration = agents[message.agent_id], integration
            may_send = message.agent_id in senders
            if room > 0 and _may_leave(journal, message, suppressions, departures, may_send=may_send):
                leaving.append(message)
                room -= message.file_bytes
        _lease(integration, leaving)
    return leaving


def agents_that_may_send(ids: Collection[int]) -> set[int]:
    """Those of these agents that have the send_email tool, if it is switched on."""
    tool = "SELECT id FROM email_tools_tool WHERE active AND name = 'send_email'"
    granted = f"SELECT agent_id FROM email_tools_tool_agents WHERE tool_id IN ({tool})"
    return set(column(f"{granted} AND agent_id IN ({placeholders(ids)})", *ids))


def rejection_reason(message: OutboundMessage, suppressions: Collection[str], *, may_send: bool) -> str:
    """Why the rules no longer let this mail leave, if they don't. See `agents_that_may_send`."""
    if not message.integration.active:
        return "The integration is switched off."
    if not message.agent.active:
        return "The agent is switched off."
    if not may_send and not message.notice:
        return "The agent no longer has the send_email tool."
    if message.agent.approval == Approval.HUMAN and not (message.decided_by or message.notice):
        return "The agent's mail now needs a person's approval, which this one was never given."
    if (current := message.agent.integration_id) != message.integration_id:
        moved_to = Integration.objects.filter(pk=current or 0, active=True).first()
        if not moved_to or not all(recipients.account_allows(moved_to, to) for to in message.recipients):
            return "The agent no longer has this integration, nor another that allows these recipients."
    try:
        recipients.check(message, suppressions)
    except Refusal as refusal:
        return refusal.error
    return ""


def _may_leave(
    journal: StatusUpdates,
    message: OutboundMessage,
    suppressions: Collection[str],
    departures: SendQuota,
    *,
    may_send: bool,
) -> bool:
    if message.status == Status.SENDING:
        retry.take_over(journal, message)
    elif reason := retry.why_not_repeat(message) or rejection_reason(
        message, suppressions, may_send=may_send
    ):
        retry.give_up(journal, message, reason)
    elif waiting := departures.take(message):
        retry.wait(journal, message, *waiting)
    else:
        return True
    return False


def _lease(integration: Integration, messages: list[OutboundMessage]) -> None:
    now = timezone.now()
    # Before the provider is called, since an answer may come back before the call does.
    threads.remember((message.internet_message_id, message) for message in messages)
    leases.take(
        messages,
        status=Status.SENDING,
        account=retry.account_mark(integration),
        left_at=now,
        first_attempt_at=Coalesce("first_attempt_at", now),
    )
