"""The last check of due mail, and its claim under a lease."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef
from django.db.models.functions import Coalesce
from django.utils import timezone

from email_tools import recipients
from email_tools.limits import Departures
from email_tools.models import OutboundMessage, Status, Tool
from email_tools.outbox import setbacks
from email_tools.outbox.journal import Journal, writing
from inboxes import threads
from integrations import leases
from integrations.errors import Refusal
from integrations.models import Agent, Approval, Integration

ON_ITS_WAY = [Status.SCHEDULED, Status.QUEUED, Status.SENDING]


def claim(integration: Integration, places: int, room: float) -> list[OutboundMessage] | None:
    """Lease up to `places` due mails, until their files fill `room` bytes. None if none is due."""
    with writing() as journal:
        rows = OutboundMessage.objects.filter(integration=integration, status__in=ON_ITS_WAY)
        if not (due := leases.lock_due(rows, places)):
            return None
        agents = _agents({message.agent_id for message in due})
        suppressions = recipients.suppressed(address for message in due for address in message.recipients)
        departures = Departures(integration, list(agents.values()))
        leaving = []
        for message in due:
            message.agent, message.integration = agents[message.agent_id], integration
            if room > 0 and _may_leave(journal, message, suppressions, departures):
                leaving.append(message)
                room -= message.file_bytes
        _lease(integration, leaving)
    return leaving


def _agents(ids: Collection[int]) -> dict[int, Agent]:
    may_send = Tool.objects.filter(name="send_email", active=True, agents=OuterRef("pk"))
    return dict(Agent.objects.annotate(may_send=Exists(may_send)).order_by().in_bulk(ids))


def objection(message: OutboundMessage, suppressions: Collection[str]) -> str:
    """Why the rules no longer let this mail leave, if they don't."""
    if not message.integration.active:
        return "The integration is switched off."
    if not message.agent.active:
        return "The agent is switched off."
    if not getattr(message.agent, "may_send", True) and not message.notice:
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
    journal: Journal, message: OutboundMessage, suppressions: Collection[str], departures: Departures
) -> bool:
    if message.status == Status.SENDING:
        setbacks.take_over(journal, message)
    elif reason := setbacks.why_not_repeat(message) or objection(message, suppressions):
        setbacks.give_up(journal, message, reason)
    elif waiting := departures.take(message):
        setbacks.wait(journal, message, *waiting)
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
        account=setbacks.account_mark(integration),
        left_at=now,
        first_attempt_at=Coalesce("first_attempt_at", now),
    )
