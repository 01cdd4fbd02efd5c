"""The lease that lets one worker hold a mailbox's IDLE connection, and the backoff after a failure.

A worker has the lease only while it connects or is connected. After a failure it gives the lease up and
stores when to try again, so that the backoff holds for every worker and across restarts.
"""

import random
import uuid
from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from activity.log import record
from activity.models import IDLE_FAILED
from inboxes import imap
from inboxes.idle.mailboxes import Mailbox
from inboxes.imap.idle import NoIdle
from inboxes.models import IdleConnection
from inboxes.sync import polls

State = IdleConnection.State

LONGEST_LEASE_SECONDS = 30
LONGEST_RECONNECT_SECONDS = 120
RECHECK_WITHOUT_IDLE = timedelta(days=1)
# Hosts end sessions routinely, so a broken connection is logged only after this many failures in a row.
FAILURES_TO_LOG = 3


def lease_seconds() -> float:
    """Return the length of a lease. It is short, because it is how long a dead worker delays new mail."""
    return min(settings.MAILWARD_LEASE_SECONDS, LONGEST_LEASE_SECONDS)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=lease_seconds())


def _held(holder: uuid.UUID, inbox_ids: Collection[int]) -> QuerySet[IdleConnection]:
    return IdleConnection.objects.filter(holder=holder, pk__in=inbox_ids)


def claim(holder: uuid.UUID, mailbox: Mailbox) -> bool:
    """Take the lease of a due mailbox, unless another worker has touched it since it was read."""
    row = mailbox.connection
    unchanged = IdleConnection.objects.filter(pk=mailbox.id, holder=row.holder, due_at=row.due_at)
    if mailbox.settings_changed:
        row.failures, row.error = 0, ""
    taken = unchanged.update(
        holder=holder,
        due_at=_lease_end(),
        settings_digest=mailbox.settings_digest,
        state=State.CONNECTING,
        since=timezone.now(),
        failures=row.failures,
        error=row.error,
    )
    return bool(taken)


def renew(holder: uuid.UUID, inbox_ids: Collection[int]) -> None:
    _held(holder, inbox_ids).update(due_at=_lease_end())


def release(holder: uuid.UUID, inbox_ids: Collection[int]) -> None:
    """Let any worker open these connections at once."""
    now = timezone.now()
    _held(holder, inbox_ids).update(
        holder=None, due_at=now, state=State.CLOSED, since=now, failures=0, error=""
    )


def record_connected(holder: uuid.UUID, inbox_ids: Collection[int]) -> None:
    # The failures still count, in case the server drops every connection right after accepting it.
    _held(holder, inbox_ids).update(state=State.CONNECTED, since=timezone.now(), error="")


@transaction.atomic
def record_failure(holder: uuid.UUID, mailbox: Mailbox, error: imap.MailboxError, failures: int) -> None:
    """Give up the lease until the backoff for this many failures in a row has passed."""
    now = timezone.now()
    if isinstance(error, NoIdle):
        state = State.UNSUPPORTED
    else:
        state = State.REFUSED if error.refused else State.FAILED
    stored = _held(holder, [mailbox.id]).update(
        holder=None,
        due_at=now + backoff(error, failures),
        state=state,
        since=now,
        failures=failures,
        error=str(error),
    )
    is_news = failures == FAILURES_TO_LOG if state == State.FAILED else str(error) != mailbox.connection.error
    if stored and is_news:
        record(IDLE_FAILED, inbox_id=mailbox.id, data={"inbox": mailbox.name, "error": str(error)})


def backoff(error: imap.MailboxError, failures: int) -> timedelta:
    if isinstance(error, NoIdle):
        return RECHECK_WITHOUT_IDLE
    if isinstance(error, imap.Throttled):
        return polls.throttle_backoff(failures, error.retry_after)
    if error.refused:
        return polls.refusal_backoff(failures)
    # The random part spreads the logins when a server restarts and drops all its connections at once.
    seconds = min(2 ** min(failures - 1, 10), LONGEST_RECONNECT_SECONDS)
    return timedelta(seconds=seconds * random.uniform(0.5, 1))
