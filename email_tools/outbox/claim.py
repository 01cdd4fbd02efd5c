"""Picks the due mail that a worker sends next: checks the rules one last time, and leases it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from email_tools.models import WAITING_STATUSES, OutboundMessage, Status
from email_tools.outbox import last_look, retry
from email_tools.outbox.status_updates import StatusUpdates, status_transaction
from email_tools.policy import answer_once, recipients
from email_tools.policy.grants import active_grants
from email_tools.policy.guard import leaving
from email_tools.policy.rate_limits import SendQuota
from inboxes import threads
from inboxes.models import Inbox
from integrations.lib.db import column
from integrations.lib.errors import Refusal
from integrations.lib.plain_sql import Select, placeholders, time_value
from integrations.models import Agent, Approval, Integration
from integrations.queue import leases

# Mail that needs no approval, or has it, and that the provider has not accepted yet.
OUTGOING_STATUSES = [Status.SCHEDULED, Status.QUEUED, Status.SENDING]
# How often a follow-up checks whether the mail that it follows has left, if that mail is due or is not.
_FOLLOW_UP_SHORT_WAIT = timedelta(seconds=2)
_FOLLOW_UP_LONG_WAIT = timedelta(minutes=1)
_MAIL, _AGENTS = Select(OutboundMessage), Select(Agent)
_IS_DUE = f"""
    t.integration_id = %s AND t.due_at <= %s AND t.awaits_files IS NOT TRUE
    AND t.status IN ({placeholders(OUTGOING_STATUSES)})
"""


@dataclass(frozen=True)
class Rejection:
    """A mail that was accepted earlier must not be sent after all."""

    reason: str


@dataclass(frozen=True)
class Batch:
    """The result of one claim."""

    # The mails that are now leased, to be sent.
    messages: list[OutboundMessage]
    # False if nothing was due. It can be true with no messages, if every due mail was failed or postponed.
    found_due: bool


def has_mail_due(integration: Integration, *, by: datetime) -> bool:
    """Return whether any of the integration's mail is due to be sent by that time."""
    sql = f"SELECT 1 FROM email_tools_outboundmessage t WHERE {_IS_DUE} LIMIT 1"
    return bool(column(sql, *_due_arguments(integration, by)))


def _lock_due(integration: Integration, count: int) -> list[OutboundMessage]:
    """Do what `leases.lock_due` does, in less time."""
    arguments = [*_due_arguments(integration, timezone.now()), count]
    return _MAIL.where(f"{_IS_DUE} ORDER BY t.due_at LIMIT %s", *arguments, lock="FOR UPDATE SKIP LOCKED")


def _due_arguments(integration: Integration, by: datetime) -> list[object]:
    return [integration.pk, time_value(by), *map(str, OUTGOING_STATUSES)]


def claim_due_mail(integration: Integration, count: int, byte_budget: float) -> Batch:
    """Lease up to `count` due mails, stopping once their attachments use up `byte_budget`.

    A due mail that may not be sent now is failed or postponed in the same transaction.
    """
    with status_transaction(savepoint=False) as updates:
        if not (due := _lock_due(integration, count)):
            return Batch([], found_due=False)
        ids = {message.agent_id for message in due}
        agents = {agent.pk: agent for agent in _AGENTS.where(f"t.id IN ({placeholders(ids)})", *ids)}
        grants = active_grants(agents.keys())
        suppressions = recipients.suppressed(address for message in due for address in message.recipients)
        quota = SendQuota(integration, list(agents.values()))
        looks = last_look.Looks(due)
        claimed: list[OutboundMessage] = []
        for message in due:
            message.agent, message.integration = agents[message.agent_id], integration
            if byte_budget > 0 and _may_send_now(
                updates, message, suppressions, quota, grants, looks, claimed
            ):
                claimed.append(message)
                byte_budget -= message.file_bytes
        _lease(integration, claimed)
    return Batch(claimed, found_due=True)


def rejection_reason(
    message: OutboundMessage, suppressions: Collection[str], grants: Collection[tuple[int, str]]
) -> Rejection | None:
    """Check an accepted mail against today's settings, and return why it must not be sent, if so.

    `suppressions` and `grants` (see `active_grants`) are passed in, so that a batch needs only one
    query for each.
    """
    if not message.integration.active:
        return Rejection("The integration is switched off.")
    if problem := message.integration.sending_problem():
        return Rejection(problem)
    if not message.agent.active:
        return Rejection("The agent is switched off.")
    if message.inbox_id and Inbox.with_deleted.filter(pk=message.inbox_id, deleted_at__isnull=False).exists():
        return Rejection("The inbox that this mail was written in has been deleted.")
    if (message.agent_id, message.required_tool) not in grants and not message.is_system:
        return Rejection(f"The agent no longer has the {message.required_tool} tool.")
    needs_person = message.agent.approval in (Approval.HUMAN, Approval.DRAFT)
    if needs_person and not (message.decided_by or message.is_system):
        return Rejection("The agent's mail now needs a person's approval, which this one was never given.")
    # If the agent has moved to another integration, the mail still uses the old one, but must suit both.
    if (current := message.agent.integration_id) != message.integration_id:
        moved_to = Integration.objects.filter(pk=current or 0, active=True).first()
        if not moved_to or not all(recipients.account_allows(moved_to, to) for to in message.recipients):
            return Rejection(
                "The agent no longer has this integration, nor another that allows these recipients."
            )
    try:
        recipients.check(message, suppressions)
    except Refusal as refusal:
        return Rejection(refusal.error)
    if problem := leaving.problem(message):
        return Rejection(problem)
    return None


def _may_send_now(
    updates: StatusUpdates,
    message: OutboundMessage,
    suppressions: Collection[str],
    quota: SendQuota,
    grants: Collection[tuple[int, str]],
    looks: last_look.Looks,
    claimed: list[OutboundMessage],
) -> bool:
    """Return True if the mail may be sent now. Otherwise record what happens to it instead."""
    if message.status == Status.SENDING:  # It is due only because its lease has expired.
        retry.take_over(updates, message)
        return False
    if answer_once.cancel_if_outdated(updates, message):
        return False
    rejection = _duplicate_risk(message) or rejection_reason(message, suppressions, grants)
    if rejection:
        retry.give_up(updates, message, rejection.reason)
        return False
    if wait := _wait_for_followed_mail(message, claimed):
        reason = "The mail that this follows up has not been sent yet."
        retry.postpone(updates, message, reason, timezone.now() + wait)
        return False
    if looks.hold(updates, message):
        return False
    if over_quota := quota.take(message):
        retry.postpone(updates, message, over_quota.reason, over_quota.retry_at)
        return False
    return True


def _wait_for_followed_mail(message: OutboundMessage, claimed: list[OutboundMessage]) -> timedelta | None:
    """Return how long to postpone a follow-up so that it does not overtake its mail, or None to send it."""
    if not message.follows_pk or message.follows_pk in {other.pk for other in claimed}:
        return None
    followed = OutboundMessage.objects.filter(pk=message.follows_pk, status__in=WAITING_STATUSES)
    waiting = followed.only("due_at").first()
    if waiting is None:
        return None
    # A draft in a Drafts folder is never due.
    is_due = waiting.due_at is not None and waiting.due_at <= timezone.now() + last_look.RECHECK_AFTER
    return _FOLLOW_UP_SHORT_WAIT if is_due else _FOLLOW_UP_LONG_WAIT


def _duplicate_risk(message: OutboundMessage) -> Rejection | None:
    """Reject a mail that the provider may already have, if it would no longer recognise a repeat."""
    if message.uncertain_since is None:
        return None
    if message.account != retry.account_fingerprint(message.integration):
        return Rejection("The provider account changed before it confirmed this mail.")
    if timezone.now() > message.uncertain_since + retry.SAFE_TO_REPEAT_FOR:
        return Rejection(f"The provider did not confirm this mail within 23 hours. {message.reason}")
    return None


def _lease(integration: Integration, messages: list[OutboundMessage]) -> None:
    now = timezone.now()
    # Store the Message-IDs now, because a reply can arrive before the call to the provider returns.
    threads.remember((message.internet_message_id, message) for message in messages)
    for message in messages:
        message.first_attempt_at = message.first_attempt_at or now
    leases.take(
        messages,
        also_save=["first_attempt_at"],
        status=Status.SENDING,
        account=retry.account_fingerprint(integration),
        left_at=now,
    )
