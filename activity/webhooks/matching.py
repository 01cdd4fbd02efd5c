"""Decides which listeners match a log entry, and what the run token in their webhook may do."""

from collections.abc import Sequence
from dataclasses import dataclass

from activity.models import Activity, Listener, WebhookDelivery
from activity.webhooks.inbox_access import relays_of
from integrations.auth.mail_runs import ReceivedMail, confined_run
from integrations.lib import addresses
from integrations.lib.db import column
from integrations.lib.plain_sql import placeholders
from integrations.models import Agent, Context, Run


@dataclass(frozen=True)
class Received:
    """What listeners need to know about a received mail, beyond its log entry."""

    mail: ReceivedMail
    new_text: str
    automated: bool
    backfill: bool


def _patterns(type: str) -> tuple[str, ...]:
    return "*", type, type.partition(".")[0] + ".*"


def listeners_for(activities: Sequence[Activity]) -> list[Listener]:
    """Return the active listeners that may match any of these entries."""
    events = {pattern for activity in activities for pattern in _patterns(activity.type)}
    inbox_ids = {activity.inbox_id for activity in activities} - {None}
    # An entry that names no inbox can match the listeners of its agent's inboxes. See `matches`.
    agent_ids = {one.agent_id for one in activities if one.agent_id and one.inbox_id is None}
    subscribed = f"SELECT endpoint_ptr_id FROM activity_listener WHERE event IN ({placeholders(events)})"
    # Each of thousands of inboxes may have its own listener. With OR, SQLite would read them all.
    sql = f"{subscribed} AND inbox_id IS NULL"
    arguments: list[object] = [*events]
    if inbox_ids:
        sql += f" UNION ALL {subscribed} AND inbox_id IN ({placeholders(inbox_ids)})"
        arguments += [*events, *inbox_ids]
    if agent_ids:
        theirs = f"SELECT inbox_id FROM inboxes_inbox_agents WHERE agent_id IN ({placeholders(agent_ids)})"
        sql += f" UNION ALL {subscribed} AND inbox_id IN ({theirs})"
        arguments += [*events, *agent_ids]
    # This is asked for every mail, and most entries have no listener.
    found = column(sql, *arguments)
    return list(Listener.objects.filter(pk__in=found, active=True).order_by()) if found else []


def matches(listener: Listener, activity: Activity, received: Received | None) -> bool:
    """Return whether the entry passes the listener's filters. `inbox_access` checks its permission."""
    if listener.event not in _patterns(activity.type):
        return False
    if listener.inbox_id not in (None, activity.inbox_id):
        # Entries about sent mail and schedules name no inbox. For a listener that subscribes only to
        # those, the inbox filter means "from an agent that can read this inbox".
        readers = Agent.objects.filter(pk=activity.agent_id or 0, inboxes=listener.inbox_id)
        if not (listener.event.startswith(("email.", "schedule.")) and readers.exists()):
            return False
    # For a relay's mail this is the relay. Anyone can type the Reply-To, so it opens no filter.
    sender = received.mail.sender if received else activity.data.get("from", "")
    if listener.senders and not addresses.matches(sender, listener.senders):
        return False
    if listener.subject_contains.casefold() not in activity.data.get("subject", "").casefold():
        return False
    if received is None:
        return True
    if received.automated and not listener.include_automated:
        return False
    return listener.include_backfill or not received.backfill


def run_for(listener: Listener, received: Received | None) -> Run | None:
    """Build the unsaved run for this webhook's tokens, or return None if the webhook gets no token."""
    if received is None or listener.agent_id is None or not listener.allow_tools:
        return None
    if listener.verified_only and not received.mail.passes_verified_only:
        return None
    run = confined_run(
        received.mail,
        agent_id=listener.agent_id,
        context=Context.WEBHOOK,
        trust_reply_to=addresses.matches(received.mail.sender, listener.trust_reply_to),
    )
    run.endpoint_id = listener.pk
    return run


def still_grants(listener: Listener, run: Run, delivery: WebhookDelivery) -> bool:
    """Return whether the current settings of the listener and of the inbox still allow the delivery's run."""
    data = delivery.payload["data"]
    sender = addresses.comparable(data.get("from", ""))
    relayed = addresses.matches(sender, relays_of(delivery.inbox_id))
    if listener.verified_only and not data.get("test") and (relayed or not data.get("sender_verified")):
        return False
    if relayed:
        # A run with a thread was made before the sender became a relay. It would read other writers' mail.
        return run.thread_id is None
    serves_reply_to = bool(run.subscriber) and addresses.comparable(run.subscriber) != sender
    return not serves_reply_to or addresses.matches(sender, listener.trust_reply_to)
