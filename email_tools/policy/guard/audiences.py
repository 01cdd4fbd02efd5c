"""Records which mail each credential has been shown.

Code that shows a mail calls `Caller.show`. Whatever answers the call runs inside `recording`, which commits
those reads before the response is sent. So a model cannot know of a mail that its audience does not reflect.
"""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from email_tools.models import Audience, OutboundMessage
from email_tools.policy.guard.people import people_on
from inboxes.models import Message
from integrations.auth.credentials import Caller, ShownMail
from integrations.lib.errors import Refusal
from integrations.models import Agent, ApiKey

# How many of the latest received mails an audience lists, and how many sent ones. Older mail still counts
# for `addresses`, but its links can no longer be repeated.
MAX_LISTED = 500
# `last_call_at` is written at most this often, so that a call that shows nothing new writes nothing.
_CALL_TIME_PRECISION = timedelta(minutes=1)
_CHANGING_FIELDS = ("addresses", "read_received", "read_sent", "reset_id")


@contextmanager
def recording(caller: Caller) -> Iterator[Caller]:
    """Yield the caller for one call, and afterwards record what it was shown. A refusal can show mail too."""
    caller = replace(caller, shown=ShownMail())
    try:
        yield caller
    except Refusal:
        _record_if_needed(caller)
        raise
    _record_if_needed(caller)


def _record_if_needed(caller: Caller) -> None:
    if caller.agent.is_guarded and not caller.shown.is_recorded:
        record(caller)


def record(caller: Caller) -> Audience:
    """Narrow the caller's audience by the mail that this call has shown, and return it."""
    while True:
        audience = _get_or_create(caller)
        before = _values(audience)
        if _has_been_idle(caller.agent, audience):
            for name, value in _fresh_values().items():
                setattr(audience, name, value)
        _narrow(audience, caller.shown.mails)
        after, now = _values(audience), timezone.now()
        if after == before and now - audience.last_call_at < _CALL_TIME_PRECISION:
            break
        # If a parallel call or a reset has changed the row since it was read, start again from its result.
        unchanged = Audience.objects.filter(pk=audience.pk, version=audience.version)
        if unchanged.update(**after, last_call_at=now, version=audience.version + 1):
            break
    caller.shown.is_recorded = True
    return audience


def of_command_line(agent: Agent) -> QuerySet[Audience]:
    return Audience.objects.filter(agent=agent, key=None, run=None)


def of_key(key: ApiKey) -> Audience | None:
    """Return the key's audience as its next call would find it, or None if that starts afresh."""
    audience = Audience.objects.filter(key=key).first()
    return audience if audience and not _has_been_idle(key.agent, audience) else None


def reset(audiences: QuerySet[Audience]) -> None:
    """Make these credentials forget what they have been shown."""
    for pk in list(audiences.values_list("pk", flat=True)):
        Audience.objects.filter(pk=pk).update(**_fresh_values(), version=F("version") + 1)


def _fresh_values() -> dict[str, Any]:
    return {"addresses": None, "read_received": [], "read_sent": [], "reset_id": uuid.uuid4()}


def _values(audience: Audience) -> dict[str, Any]:
    return {name: getattr(audience, name) for name in _CHANGING_FIELDS}


def _get_or_create(caller: Caller) -> Audience:
    return Audience.objects.filter(agent=caller.agent, caller=caller.identity).first() or _create(caller)


def _create(caller: Caller) -> Audience:
    run = caller.run
    first = Audience(run=run, key=None if run else caller.key)
    if run and run.message_uid:
        # A listener's webhook and a claim hand over their token together with this mail.
        if mail := Message.objects.filter(uid=run.message_uid).first():
            _narrow(first, [mail])
        else:
            first.addresses = []  # It has been deleted since, so nobody knows who was on it.
    defaults = {"run": first.run, "key": first.key, **_values(first)}
    return Audience.objects.get_or_create(agent=caller.agent, caller=caller.identity, defaults=defaults)[0]


def _has_been_idle(agent: Agent, audience: Audience) -> bool:
    """Only a key forgets. A run is one conversation, however long its pauses are."""
    hours = agent.guard_idle_hours
    if audience.run_id or not hours:
        return False
    return timezone.now() - audience.last_call_at > timedelta(hours=hours) + _CALL_TIME_PRECISION


def _narrow(audience: Audience, shown: Iterable[Message | OutboundMessage]) -> None:
    mails = [mail for mail in shown if not _is_own(audience, mail)]
    if not mails:
        return
    people = set.intersection(*(people_on(mail) for mail in mails))
    audience.addresses = sorted(address for address in people if audience.includes(address))
    received = [mail.pk for mail in mails if isinstance(mail, Message)]
    sent = [mail.pk for mail in mails if isinstance(mail, OutboundMessage)]
    audience.read_received = _with_latest(audience.read_received, received)
    audience.read_sent = _with_latest(audience.read_sent, sent)


def _with_latest(listed: list[int], shown: list[int]) -> list[int]:
    return list(dict.fromkeys([*listed, *shown]))[-MAX_LISTED:]


def _is_own(audience: Audience, mail: Message | OutboundMessage) -> bool:
    """Return whether this credential wrote the mail since its last reset. That tells it nothing new."""
    if isinstance(mail, Message) or not mail.guard:
        return False
    return bool(mail.guard["reset_id"] == str(audience.reset_id))
