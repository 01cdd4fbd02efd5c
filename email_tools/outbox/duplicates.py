"""Recognises a call that repeats an earlier one, so that a caller's retry sends no second mail.

A call is a repeat if it has the same `idempotency_key`; or has no key, and the same arguments as a call
within the agent's duplicate window; or answers the subscriber again in a retried listener run.
"""

import hashlib
import json
from dataclasses import asdict, is_dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from email_tools.models import NOT_SENT_STATUSES, OutboundMessage
from email_tools.threads.thread_access import Resolved
from integrations.auth.credentials import Caller
from integrations.lib.db import column
from integrations.lib.errors import Refusal


def _to_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_to_json).encode()).hexdigest()


def fingerprint(arguments: dict[str, Any]) -> str:
    """Hash a call's arguments, leaving out the idempotency key and empty values. The hash is stored."""
    return _digest({name: value for name, value in arguments.items() if value and name != "idempotency_key"})


def fingerprint_in_thread(caller: Caller, tool: str, arguments: dict[str, Any], found: Resolved) -> str:
    """Hash a call whose `id` names a mail or a thread. `found` is what that id stands for.

    A thread's id is hashed as it is, so that a repeat is recognised even after newer mail has arrived. But a
    token that was issued for that newer mail repeats nothing: it is there to answer it.
    """
    if found.mail:
        return fingerprint({**arguments, "tool": tool, "id": found.mail.uid})
    token_mail = caller.run.message_uid if caller.run else None
    return fingerprint({**arguments, "tool": tool, "id": found.thread.uid, "token_mail": token_mail})


def dedupe_key(caller: Caller, idempotency_key: str, call_fingerprint: str) -> str | None:
    """Return the value that this call shares with its repeats, or None if repeats are allowed.

    The column is unique, so of two identical parallel calls only one can store its mail.
    """
    if not idempotency_key and not caller.agent.duplicate_window_seconds:
        return None
    # Keys are scoped by caller, so that a public form cannot use up those of the agent's own backend.
    scope = caller.subscriber or ("public" if caller.confined else "")
    if idempotency_key and caller.run and caller.run.message_uid and not caller.run.thread_id:
        scope = f"unverified {scope}"  # Nor may a forged From use up those of the real sender.
    return _digest([caller.agent.pk, scope, idempotency_key, "" if idempotency_key else call_fingerprint])


def earlier(caller: Caller, message: OutboundMessage, idempotency_key: str) -> OutboundMessage | None:
    """Return the stored mail that this one repeats."""
    return _from_another_attempt(caller, message) or same_call(caller, message.fingerprint, idempotency_key)


def _from_another_attempt(caller: Caller, message: OutboundMessage) -> OutboundMessage | None:
    """Find the answer to the subscriber that an earlier attempt of this listener run has sent.

    A retried webhook runs the model again, and it words its answer differently, so fingerprints cannot match.
    """
    if not (caller.token and caller.token.run.message_uid and caller.subscriber in message.recipients):
        return None
    others = caller.token.run.mail.exclude(token_id=caller.token.pk).exclude(status__in=NOT_SENT_STATUSES)
    for other in others.order_by("pk"):
        if caller.subscriber in other.recipients:
            return other
    return None


def same_call(caller: Caller, call_fingerprint: str, idempotency_key: str) -> OutboundMessage | None:
    """Return the mail of an earlier call with this key or, if the key is empty, with these arguments."""
    key = dedupe_key(caller, idempotency_key, call_fingerprint)
    if key is None:
        return None
    # A call without an idempotency key is matched by its arguments, even to an earlier call that had a key.
    name, value = ("dedupe_key", key) if idempotency_key else ("fingerprint", call_fingerprint)
    if not column(f"SELECT 1 FROM email_tools_outboundmessage WHERE {name} = %s LIMIT 1", value):
        return None
    rows = OutboundMessage.objects.filter(**{name: value})
    if idempotency_key:
        first = rows.defer("text", "html").get()
        if first.fingerprint != call_fingerprint:
            raise Refusal(
                "idempotency_conflict",
                "This idempotency key was already used with other arguments.",
                hint="To retry, repeat the first call exactly. For another mail, use a new key.",
            )
        return first
    rows = rows.filter(agent=caller.agent, subscriber=caller.subscriber)
    since = timezone.now() - timedelta(seconds=caller.agent.duplicate_window_seconds)
    still_counts = Q(created_at__gt=since) & ~Q(status__in=NOT_SENT_STATUSES)
    # Free the unique key of an identical mail that is too old or was never sent, so this one can be stored.
    rows.filter(~still_counts, dedupe_key=key).update(dedupe_key=None)
    # Without a subscriber, a public form and the agent's own backend are not the same caller.
    if not caller.subscriber:
        rows = rows.filter(confined=caller.confined)
    return rows.filter(still_counts).defer("text", "html").order_by("pk").first()
