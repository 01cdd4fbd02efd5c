"""Stores a mail in the outbox exactly once, and only within the rate limits."""

from typing import NamedTuple

from django.db import IntegrityError, transaction
from django.db.models import F

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import compose
from email_tools.outbox.enqueue import enqueue
from email_tools.policy import answer_once, approvals, rate_limits
from inboxes import unread
from inboxes.models import Message
from integrations.auth import credentials
from integrations.lib.errors import Refusal, not_found
from integrations.models import Run


class AcceptResult(NamedTuple):
    message: OutboundMessage
    # True if an earlier call had already stored this mail.
    duplicate: bool


def accept(request: compose.SendRequest) -> AcceptResult:
    """Check the request and store its mail, unless an earlier call has. A broken rule raises Refusal."""
    if earlier := prepare(request):
        return AcceptResult(earlier, duplicate=True)
    return commit(request)


def prepare(request: compose.SendRequest) -> OutboundMessage | None:
    """Check the request and fetch its files, or return the mail of an earlier call that it repeats.

    Call this outside any transaction: a fetch is slow, and must stay counted even if the call is then
    refused.
    """
    if earlier := request.earlier():
        return earlier
    try:
        compose.check(request)
    except Refusal:
        # An identical call may have been stored meanwhile and used up the rate limit.
        if earlier := request.earlier():
            return earlier
        raise
    return None


def commit(request: compose.SendRequest) -> AcceptResult:
    """Store a request that has passed `prepare`, checking the rate limits under a lock."""
    try:
        if rate_limits.may_use_shared_lock(request.message):
            with transaction.atomic():
                if rate_limits.lock_counters_shared(request.message):
                    _store(request)
                    return AcceptResult(request.message, duplicate=False)
        with transaction.atomic():
            rate_limits.lock_counters(request.message)
            # No constraint catches a second attempt of a listener's run, so look again under the lock.
            if request.caller.run and (earlier := request.earlier()):
                return AcceptResult(earlier, duplicate=True)
            compose.check_limits(request.message)
            _store(request)
    except (IntegrityError, Refusal):
        # An identical call may have been stored meanwhile, taking the dedupe key or using up the limit.
        if earlier := request.earlier():
            return AcceptResult(earlier, duplicate=True)
        credentials.reload(request.caller)  # This refuses if the agent has been deleted meanwhile.
        raise
    return AcceptResult(request.message, duplicate=False)


def _store(request: compose.SendRequest) -> None:
    """Enqueue the mail, count it against its run, mark the mail it answers as read, and ask for approval."""
    message = request.message
    enqueue(message, request.files)
    if request.original and not Message.objects.filter(pk=request.original.pk).exists():
        # An erasure has removed it since the call began, and would miss a reply that quotes it.
        raise not_found("mail", "The mail that this answers has just been deleted.")
    if message.is_reply:
        # `enqueue` has locked the thread, so this check is final. A refusal rolls the mail back.
        answer_once.check(request.caller, message)
        answer_once.cancel_outdated([message.thread_id], but=message)
    if message.run_id:
        Run.objects.filter(pk=message.run_id).update(sends=F("sends") + 1)
    if request.original:
        unread.mark_read(message.agent, [request.original])
    if message.status == Status.PENDING_APPROVAL:
        approvals.notify_owner(message)
