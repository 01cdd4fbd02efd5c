"""Which listeners hear of an entry, and what their run token may do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from activity.models import Activity, Listener
from integrations.auth.credentials import CONFINED_SENDS
from integrations.lib import addresses
from integrations.lib.db import column, placeholders
from integrations.models import Agent, Context, Run


@dataclass(frozen=True)
class Received:
    """What listeners need to know of a received mail, beyond its log entry."""

    thread_id: UUID
    sender: str
    reply_to: str
    new_text: str
    automated: bool
    verified: bool
    backfill: bool
    test: bool

    @property
    def for_listeners(self) -> dict[str, Any]:
        return {"new_text": self.new_text}


def _patterns(type: str) -> tuple[str, ...]:
    return "*", type, type.partition(".")[0] + ".*"


def listeners_for(types: Iterable[str]) -> list[Listener]:
    events = {pattern for type in types for pattern in _patterns(type)}
    ids = column(
        f"SELECT endpoint_ptr_id FROM activity_listener WHERE event IN ({placeholders(events)})", *events
    )
    return list(Listener.objects.filter(pk__in=ids, active=True).order_by()) if ids else []


def matches(listener: Listener, activity: Activity, received: Received | None) -> bool:
    if listener.event not in _patterns(activity.type):
        return False
    if listener.inbox_id not in (None, activity.inbox_id):
        # Sent mail has no inbox. To a listener for that alone, the inbox stands for the agents that read it.
        readers = Agent.objects.filter(pk=activity.agent_id or 0, inboxes=listener.inbox_id)
        if not (listener.event.startswith(("email.", "schedule.")) and readers.exists()):
            return False
    sender = received.sender if received else activity.data.get("from", "")
    if listener.senders and not addresses.matches(sender, listener.senders):
        return False
    if listener.subject_contains.casefold() not in activity.data.get("subject", "").casefold():
        return False
    return received is None or (
        (listener.include_automated or not received.automated)
        and (listener.include_backfill or not received.backfill)
    )


def run_for(listener: Listener, activity: Activity, received: Received | None) -> Run | None:
    """The unsaved run whose tokens go with this post, if any do."""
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
    """Whether the listener's current settings would still give this run to the mail that `data` describes."""
    if listener.verified_only and not data.get("sender_verified") and not data.get("test"):
        return False
    sender = addresses.comparable(data.get("from", ""))
    serves_reply_to = bool(run.subscriber) and addresses.comparable(run.subscriber) != sender
    return not serves_reply_to or addresses.matches(sender, listener.trust_reply_to)
