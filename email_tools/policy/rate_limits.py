"""How much may be sent: a token's budget, the loop breaker and the hourly limits."""

import math
from datetime import datetime, timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from activity.log import record
from activity.models import FETCH_ATTEMPTED, Activity
from email_tools import threads
from email_tools.models import OutboundMessage, Status
from inboxes.threads import ThreadRef
from integrations.lib.db import lock, rows
from integrations.lib.errors import Refusal
from integrations.models import Agent, Integration, Run

HOUR = timedelta(hours=1)
REPLIES_AN_HOUR = 5
_HIGH_LIMIT = 100
# Ids rise with time, so two of them bound the hour's mail without counting it.
_AT_MOST = """
    SELECT coalesce(max(id), 0) - coalesce((
        SELECT id FROM email_tools_outboundmessage WHERE created_at < %s ORDER BY created_at DESC LIMIT 1
    ), 0), current_setting('max_connections')::int FROM email_tools_outboundmessage
"""
_CLOCK_MARGIN = timedelta(minutes=10)


def _hourly_limits(*holders: Agent | Integration) -> dict[Agent | Integration, int]:
    return {holder: holder.hourly_limit for holder in holders if holder.hourly_limit is not None}


def _column(holder: Agent | Integration) -> str:
    return "agent_id" if isinstance(holder, Agent) else "integration_id"


def _mail_of(holder: Agent | Integration) -> QuerySet[OutboundMessage]:
    return OutboundMessage.objects.filter(notice=False, **{_column(holder): holder.pk})


def _label(holder: Agent | Integration) -> str:
    return "This agent" if isinstance(holder, Agent) else "The provider account"


def _free_at(mail: QuerySet[Any], time: str, limit: int) -> datetime | None:
    """When the next place comes free, or None if one is free now."""
    now = timezone.now()
    if limit == 0:
        return now + HOUR
    times = mail.filter(**{f"{time}__gt": now - HOUR}).order_by(f"-{time}").values_list(time, flat=True)
    return next((moment + HOUR for moment in times[limit - 1 : limit]), None)


def _locks(message: OutboundMessage) -> list[str]:
    limited = message.integration.hourly_limit is not None
    return [
        f"accept:agent:{message.agent_id}",
        *([f"accept:integration:{message.integration_id}"] if limited else []),
        *([f"accept:thread:{message.thread_id}"] if message.is_reply else []),
    ]


def lock_counters(message: OutboundMessage) -> None:
    """Until this transaction ends, no other call takes a place that this mail's checks count."""
    lock(*_locks(message))


def may_share(message: OutboundMessage) -> bool:
    """Whether only hourly limits bind this mail, and high ones."""
    high = all(limit > _HIGH_LIMIT for limit in _hourly_limits(message.agent, message.integration).values())
    # Inside another transaction a shared lock could not be given back, and two that went on to
    # `lock_counters` would wait for each other.
    can_let_go = connection.vendor == "postgresql" and not connection.in_atomic_block
    return high and can_let_go and not (message.run_id or message.is_reply)


def lock_counters_shared(message: OutboundMessage) -> bool:
    """Lock the counters in shared mode, so that a busy agent's calls need not wait for each other's commit.

    True if there is a place for this mail even if every other connection to the database takes one too.
    """
    lock(*_locks(message), shared=True)
    since = timezone.now() - HOUR
    [(of_everyone, in_flight)] = rows(_AT_MOST, since - _CLOCK_MARGIN)
    return all(
        of_everyone + in_flight <= limit
        or _mail_of(holder).filter(created_at__gt=since).count() + in_flight <= limit
        for holder, limit in _hourly_limits(message.agent, message.integration).items()
    )


def check_accepting(message: OutboundMessage) -> None:
    run = message.run
    if run and run.max_sends is not None and Run.objects.filter(pk=run.pk, sends__gte=run.max_sends).exists():
        raise Refusal(
            "token_exhausted",
            f"This run may send {run.max_sends} mails, and has done so.",
            hint="Send nothing more in this run.",
        )
    if message.is_reply:
        in_thread = threads.written_in(ThreadRef(message.inbox_id, message.thread_id), message.agent_id)
        replies = in_thread.filter(is_reply=True).exclude(status__in=[Status.CANCELLED, Status.FAILED])
        if _free_at(replies, "created_at", REPLIES_AN_HOUR):
            raise Refusal(
                "loop_suspected",
                f"This thread has had {REPLIES_AN_HOUR} agent replies within the hour.",
                hint="The other side may be a program. Stop answering, and tell the owner if it matters.",
            )
    for holder, limit in _hourly_limits(message.agent, message.integration).items():
        if free_at := _free_at(_mail_of(holder), "created_at", limit):
            raise _rate_limited(f"{_label(holder)} has reached its limit of {limit} mails an hour.", free_at)


def count_fetch(message: OutboundMessage, log_data: dict[str, str]) -> None:
    """Log a call that is about to fetch attachment URLs, or refuse it if the hour's fetches are used up.

    The log entries are the count. Each is committed before its fetch, so a call that then fails counts too.
    """
    limits = _hourly_limits(message.agent, message.integration)
    # An entry with a mail is a worker's fetch after approval, and that mail has been counted already.
    calls = Activity.objects.filter(type=FETCH_ATTEMPTED, mail_id__isnull=True)
    with transaction.atomic(durable=True):
        lock(*(f"fetch:{holder._meta.model_name}:{holder.pk}" for holder in limits))
        for holder, limit in limits.items():
            if isinstance(holder, Agent):
                counted = calls.filter(agent=holder)
            else:
                counted = calls.filter(agent__integration=holder)
            if free_at := _free_at(counted, "at", limit):
                error = f"{_label(holder)} has reached its limit of {limit} calls an hour that attach by URL."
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


class SendQuota:
    """Counts out the places for mail that leaves in this transaction."""

    def __init__(self, integration: Integration, agents: list[Agent]) -> None:
        limits = _hourly_limits(integration, *sorted(agents, key=lambda agent: agent.pk))
        lock(*(f"leave:{holder._meta.model_name}:{holder.pk}" for holder in limits))
        self._since = timezone.now() - HOUR
        self._places = {
            holder: limit - _mail_of(holder).filter(left_at__gt=self._since).count()
            for holder, limit in limits.items()
        }

    def take(self, message: OutboundMessage) -> tuple[str, datetime] | None:
        """Take a place for the mail, or say why it waits and when to look again."""
        # A retry of what may have left within the hour is counted already.
        if message.notice or (message.left_at and message.left_at > self._since):
            return None
        holders = [holder for holder in (message.agent, message.integration) if holder in self._places]
        for holder in holders:
            if self._places[holder] <= 0:
                limit = holder.hourly_limit or 0
                # Within a minute in any case, since an admin may raise the limit.
                soon = timezone.now() + timedelta(minutes=1)
                free_at = _free_at(_mail_of(holder), "left_at", limit) or soon
                return f"{_label(holder)} has reached its limit of {limit} mails an hour.", min(free_at, soon)
        for holder in holders:
            self._places[holder] -= 1
        return None
