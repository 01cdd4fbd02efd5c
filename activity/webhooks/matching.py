"""Decides which listeners match a log entry, and what the run token in their webhook may do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from activity.models import Activity, Listener
from integrations.auth.credentials import CONFINED_SENDS
from integrations.lib import addresses
from integrations.models import Agent, Context, Run


@dataclass(frozen=True)
class Received:
    """What listeners need to know about a received mail, beyond its log entry."""

    thread_id: UUID
    sender: str
    reply_to: str
    new_text: str
    automated: bool
    verified: bool
    backfill: bool
    test: bool


def _patterns(type: str) -> tuple[str, ...]:
    return "*", type, type.partition(".")[0] + ".*"


def listeners_for(types: Iterable[str]) -> list[Listener]:
    """Return the active listeners that subscribe to any of these event types."""
    events = {pattern for type in types for pattern in _patterns(type)}
    return list(Listener.objects.filter(event__in=events, active=True).order_by())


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
    sender = received.sender if received else activity.data.get("from", "")
    if listener.senders and not addresses.matches(sender, listener.senders):
        return False
    if listener.subject_contains.casefold() not in activity.data.get("subject", "").casefold():
        return False
    if received is None:
        return True
    if received.automated and not listener.include_automated:
        return False
    return listener.include_backfill or not received.backfill


def run_for(listener: Listener, activity: Activity, received: Received | None) -> Run | None:
    """Build the unsaved run for this webhook's tokens, or return None if the webhook gets no token."""
    if received is None or listener.agent_id is None or not listener.allow_tools:
        return None
    if listener.verified_only and not received.verified and not received.test:
        return None
    from_form = bool(received.reply_to) and addresses.matches(received.sender, listener.trust_reply_to)
    try:
        subscriber = addresses.parse(received.reply_to if from_form else received.sender)
    except addresses.BadAddress:
        subscriber = ""
    # DMARC vouches for From. It says nothing of an address that someone typed into a form.
    proven = received.verified and subscriber == received.sender
    return Run(
        agent_id=listener.agent_id,
        endpoint_id=listener.pk,
        context=Context.WEBHOOK,
        subscriber=subscriber,
        confined=True,
        owner_only=received.test,
        max_sends=CONFINED_SENDS,
        message_uid=activity.mail_id,
        thread_id=received.thread_id if proven else None,
    )


def still_grants(listener: Listener, run: Run, data: dict[str, Any]) -> bool:
    """Return whether the listener's current settings still allow this run for the mail in `data`."""
    if listener.verified_only and not data.get("sender_verified") and not data.get("test"):
        return False
    sender = addresses.comparable(data.get("from", ""))
    serves_reply_to = bool(run.subscriber) and addresses.comparable(run.subscriber) != sender
    return not serves_reply_to or addresses.matches(sender, listener.trust_reply_to)
