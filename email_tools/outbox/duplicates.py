"""Recognises a call that was already made, so that a retry sends nothing."""

import hashlib
import json
from dataclasses import asdict, is_dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from integrations.auth.credentials import Caller
from integrations.lib.db import column
from integrations.lib.errors import Refusal

_NOT_SENT = (Status.CANCELLED, Status.FAILED)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()


def fingerprint(arguments: dict[str, Any]) -> str:
    return _digest({name: value for name, value in arguments.items() if value and name != "idempotency_key"})


def dedupe_key(caller: Caller, idempotency_key: str, call_fingerprint: str) -> str | None:
    """What a repeat of this call has in common with it. A unique constraint settles races."""
    if not idempotency_key and not caller.agent.duplicate_window_seconds:
        return None
    # A public form must not use up the keys of the agent's own backend.
    whose = caller.subscriber or ("public" if caller.confined else "")
    if idempotency_key and caller.run and caller.run.message_uid and not caller.run.thread_id:
        whose = f"unverified {whose}"  # Nor may a forged From use up those of the real sender.
    return _digest([caller.agent.pk, whose, idempotency_key, "" if idempotency_key else call_fingerprint])


def earlier(caller: Caller, message: OutboundMessage, *, keyed: bool) -> OutboundMessage | None:
    """The stored mail that this unsaved one repeats."""
    return _from_another_attempt(caller, message) or _with_the_same_key(caller, message, keyed)


def _from_another_attempt(caller: Caller, message: OutboundMessage) -> OutboundMessage | None:
    """A retried post starts the model again, and its second answer will not be worded like its first."""
    if not (caller.token and caller.token.run.message_uid and caller.subscriber in message.recipients):
        return None
    others = caller.token.run.mail.exclude(token_id=caller.token.pk).exclude(status__in=_NOT_SENT)
    return next((other for other in others.order_by("pk") if caller.subscriber in other.recipients), None)


def _with_the_same_key(caller: Caller, message: OutboundMessage, keyed: bool) -> OutboundMessage | None:
    # A call without a key also repeats one that had a key.
    name = "dedupe_key" if keyed else "fingerprint"
    seen = f"SELECT 1 FROM email_tools_outboundmessage WHERE {name} = %s LIMIT 1"
    if message.dedupe_key is None or not column(seen, getattr(message, name)):
        return None
    rows = OutboundMessage.objects.filter(**{name: getattr(message, name)})
    if keyed:
        first = rows.defer("text", "html").get()
        if first.fingerprint != message.fingerprint:
            raise Refusal(
                "idempotency_conflict",
                "This idempotency key was already used with other arguments.",
                hint="To retry, repeat the first call exactly. For another mail, use a new key.",
            )
        return first
    rows = rows.filter(agent=caller.agent, subscriber=caller.subscriber)
    since = timezone.now() - timedelta(seconds=caller.agent.duplicate_window_seconds)
    counts = Q(created_at__gt=since) & ~Q(status__in=_NOT_SENT)
    rows.filter(~counts, dedupe_key=message.dedupe_key).update(dedupe_key=None)
    # Without a subscriber, a public form and the agent's own backend are not the same caller.
    rows = rows if caller.subscriber else rows.filter(confined=caller.confined)
    return rows.filter(counts).defer("text", "html").order_by("pk").first()
