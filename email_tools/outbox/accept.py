"""Accepts a mail: commits it to the outbox exactly once, within the limits."""

from django.db import IntegrityError, transaction
from django.db.models import F

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import compose
from email_tools.outbox.enqueue import enqueue
from email_tools.policy import approvals, limits
from inboxes import unread
from integrations.lib.errors import Refusal
from integrations.models import Run


def accept(draft: compose.SendRequest) -> tuple[OutboundMessage, bool]:
    """The stored mail, and whether an earlier call had already made it."""
    if first := prepare(draft):
        return first, True
    return commit(draft)


def prepare(draft: compose.SendRequest) -> OutboundMessage | None:
    """Check the draft and fetch its files, or return the earlier mail that it repeats.

    Call it outside any transaction: a fetch is slow, and must stay counted if the call is then refused.
    """
    if first := draft.earlier():
        return first
    try:
        compose.check(draft)
    except Refusal:
        # A twin of this call may have taken the last place in the meantime.
        if first := draft.earlier():
            return first
        raise
    return None


def commit(draft: compose.SendRequest) -> tuple[OutboundMessage, bool]:
    """Store a prepared draft. The result is that of `accept`."""
    try:
        if limits.may_share(draft.message):
            with transaction.atomic():
                if limits.lock_counters_shared(draft.message):
                    _store(draft)
                    return draft.message, False
        with transaction.atomic():
            limits.lock_counters(draft.message)
            # No constraint keeps two attempts of a listener's run apart, so they look again under the lock.
            if draft.caller.run and (first := draft.earlier()):
                return first, True
            limits.check_accepting(draft.message)
            _store(draft)
    except (IntegrityError, Refusal):
        # A twin of this call may have taken the key, or the last place, in the meantime.
        if first := draft.earlier():
            return first, True
        raise
    return draft.message, False


def _store(draft: compose.SendRequest) -> None:
    message = draft.message
    enqueue(message, draft.files)
    if message.run_id:
        Run.objects.filter(pk=message.run_id).update(sends=F("sends") + 1)
    if draft.original:
        unread.mark_read(message.agent, [draft.original])
    if message.status == Status.PENDING_APPROVAL:
        approvals.tell_owner(message)
