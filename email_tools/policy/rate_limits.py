"""Limits on how much mail is sent: a run's `max_sends`, and the hourly limits of agents and integrations.

An hourly limit is enforced twice. `check_hourly_limits` counts mail as it is accepted, and `SendQuota` counts
it as it goes to the provider, so that scheduled or delayed mail cannot all go out at once. Mailward's own
notifications are never counted. Below, a "sender" is the agent or the integration that has the limit.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from activity.log import record
from activity.models import FETCH_ATTEMPTED, Activity
from email_tools.models import OutboundMessage
from integrations.lib.db import lock, rows
from integrations.lib.errors import Refusal
from integrations.lib.plain_sql import time_value
from integrations.models import Agent, Integration, Run

HOUR = timedelta(hours=1)
# Above this hourly limit, parallel sends first try a shared lock. See `lock_counters_shared`.
_HIGH_LIMIT = 100
# Ids rise with time, so the difference between two ids is an upper bound on all mail of the last hour.
# It saves counting a busy agent's mail on every send, which would slow the accept benchmark.
_UPPER_BOUND_SQL = """
    SELECT coalesce(max(id), 0) - coalesce((
        SELECT id FROM email_tools_outboundmessage WHERE created_at < %s ORDER BY created_at DESC LIMIT 1
    ), 0), current_setting('max_connections')::int FROM email_tools_outboundmessage
"""
# Allows for ids and creation times that are slightly out of order, as when hosts' clocks differ.
_CLOCK_MARGIN = timedelta(minutes=10)


def _hourly_limits(*senders: Agent | Integration) -> dict[Agent | Integration, int]:
    return {sender: sender.hourly_limit for sender in senders if sender.hourly_limit is not None}


def _column(sender: Agent | Integration) -> str:
    return "agent_id" if isinstance(sender, Agent) else "integration_id"


def _counted_mail(sender: Agent | Integration) -> QuerySet[OutboundMessage]:
    return OutboundMessage.objects.filter(notice=False, **{_column(sender): sender.pk})


def _count_since(sender: Agent | Integration, time_column: str, since: datetime) -> int:
    sql = f"""
        SELECT count(*) FROM email_tools_outboundmessage
        WHERE NOT notice AND {_column(sender)} = %s AND {time_column} > %s
    """
    [(count,)] = rows(sql, sender.pk, time_value(since))
    return int(count)


def _label(sender: Agent | Integration) -> str:
    return "This agent" if isinstance(sender, Agent) else "The provider account"


def next_free_slot(mail: QuerySet[Any], time_field: str, limit: int) -> datetime | None:
    """Return when the last hour will hold fewer than `limit` of these rows, or None if it does now."""
    now = timezone.now()
    if limit == 0:
        return now + HOUR
    times = (
        mail.filter(**{f"{time_field}__gt": now - HOUR})
        .order_by(f"-{time_field}")
        .values_list(time_field, flat=True)
    )
    oldest_counted = times[limit - 1 : limit].first()
    return oldest_counted + HOUR if oldest_counted else None


def _lock_names(message: OutboundMessage) -> list[str]:
    names = [f"accept:agent:{message.agent_id}"]
    if message.integration.hourly_limit is not None:
        names.append(f"accept:integration:{message.integration_id}")
    if message.is_reply:
        names.append(f"accept:thread:{message.thread_id}")
    return names


def lock_counters(message: OutboundMessage) -> None:
    """Lock the rate-limit counters until commit, so that parallel sends cannot exceed a limit."""
    lock(*_lock_names(message))


def may_use_shared_lock(message: OutboundMessage) -> bool:
    """Return whether `lock_counters_shared` may be tried: only high hourly limits apply to this mail."""
    high = all(limit > _HIGH_LIMIT for limit in _hourly_limits(message.agent, message.integration).values())
    # Inside another transaction a shared lock could not be released, and two calls that went on to
    # `lock_counters` would deadlock.
    can_release = connection.vendor == "postgresql" and not connection.in_atomic_block
    return high and can_release and not (message.run_id or message.is_reply)


def lock_counters_shared(message: OutboundMessage) -> bool:
    """Lock the counters in shared mode, so that a busy agent's calls need not wait for each other.

    Return True if this mail fits the limits even if every other database connection adds a mail too.
    Otherwise the caller must end the transaction and use `lock_counters`.
    """
    lock(*_lock_names(message), shared=True)
    since = timezone.now() - HOUR
    [(upper_bound, max_connections)] = rows(_UPPER_BOUND_SQL, since - _CLOCK_MARGIN)
    return all(
        upper_bound + max_connections <= limit
        or _count_since(sender, "created_at", since) + max_connections <= limit
        for sender, limit in _hourly_limits(message.agent, message.integration).items()
    )


def check_run_budget(message: OutboundMessage) -> None:
    """Refuse the mail if its run has already sent its `max_sends` mails."""
    run = message.run
    if run and run.max_sends is not None and Run.objects.filter(pk=run.pk, sends__gte=run.max_sends).exists():
        raise Refusal(
            "token_exhausted",
            f"This run may send {run.max_sends} mails, and has done so.",
            hint="Send nothing more in this run.",
        )


def check_hourly_limits(message: OutboundMessage) -> None:
    """Refuse the mail if its agent or integration has reached its limit of mails accepted per hour."""
    for sender, limit in _hourly_limits(message.agent, message.integration).items():
        if free_at := next_free_slot(_counted_mail(sender), "created_at", limit):
            raise _rate_limited(f"{_label(sender)} has reached its limit of {limit} mails an hour.", free_at)


def count_fetch(message: OutboundMessage, log_data: dict[str, str]) -> None:
    """Log a call that is about to fetch attachment URLs, or refuse it if the hourly limit is reached.

    The log entries serve as the counter. Each is committed before its fetch, so a call that then fails counts
    too.
    """
    limits = _hourly_limits(message.agent, message.integration)
    # Entries with a mail id are a worker's fetches after approval. Those mails were counted when accepted.
    calls = Activity.objects.filter(type=FETCH_ATTEMPTED, mail_id__isnull=True)
    with transaction.atomic(durable=True):
        lock(*(f"fetch:{sender._meta.model_name}:{sender.pk}" for sender in limits))
        for sender, limit in limits.items():
            if isinstance(sender, Agent):
                counted = calls.filter(agent=sender)
            else:
                counted = calls.filter(agent__integration=sender)
            if free_at := next_free_slot(counted, "at", limit):
                error = f"{_label(sender)} has reached its limit of {limit} calls an hour that attach by URL."
                raise _rate_limited(error, free_at)
        record(
            FETCH_ATTEMPTED,
            agent=message.agent,
            context=message.context,
            subscriber=message.subscriber,
            data={"agent": message.agent.name, **log_data},
        )


def _rate_limited(error: str, free_at: datetime) -> Refusal:
    seconds = min(3600, max(1, math.ceil((free_at - timezone.now()).total_seconds())))
    hint = f"Nothing was sent. Try again in {seconds} seconds."
    return Refusal("rate_limited", error, hint=hint, retry_after=seconds)


@dataclass(frozen=True)
class OverQuota:
    """A due mail must wait, because an hourly limit is used up."""

    reason: str
    retry_at: datetime


class SendQuota:
    """Applies the hourly limits to a batch of mail that a worker is about to send.

    Create it inside the transaction that claims the mail. It locks out other workers until commit.
    """

    def __init__(self, integration: Integration, agents: list[Agent]) -> None:
        limits = _hourly_limits(integration, *sorted(agents, key=lambda agent: agent.pk))
        lock(*(f"leave:{sender._meta.model_name}:{sender.pk}" for sender in limits))
        self._since = timezone.now() - HOUR
        self._remaining = {
            sender: limit - _count_since(sender, "left_at", self._since) for sender, limit in limits.items()
        }

    def take(self, message: OutboundMessage) -> OverQuota | None:
        """Count the mail against the limits. If one is used up, count nothing and return how long to wait."""
        # System mail is never counted, and a mail that may have been sent in this hour already is.
        if message.is_system or (message.left_at and message.left_at > self._since):
            return None
        senders = [sender for sender in (message.agent, message.integration) if sender in self._remaining]
        for sender in senders:
            if self._remaining[sender] <= 0:
                limit = sender.hourly_limit or 0
                # Check again within a minute in any case, since an admin may raise the limit.
                soon = timezone.now() + timedelta(minutes=1)
                free_at = next_free_slot(_counted_mail(sender), "left_at", limit) or soon
                reason = f"{_label(sender)} has reached its limit of {limit} mails an hour."
                return OverQuota(reason, retry_at=min(free_at, soon))
        for sender in senders:
            self._remaining[sender] -= 1
        return None
