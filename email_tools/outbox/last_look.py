"""Holds a reply until its mailbox has been read once more, in case a person has just answered there.

The send worker never talks to the mailbox itself. It puts the reply back into the queue and asks for a poll,
so other mail goes on leaving. The poll cancels the reply if it finds an answer, and otherwise makes it due
again. A held reply also falls due every few seconds by itself, in case a wake-up is lost.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from email_tools import tasks
from email_tools.models import MailboxLook, OutboundMessage, Status
from email_tools.outbox.status_updates import StatusUpdates
from email_tools.policy import answer_once
from email_tools.threads import thread_coverage
from inboxes.models import Inbox
from inboxes.sync import poll_lease, polls, reading
from integrations.queue.wakeups import wake

FRESH_FOR = timedelta(seconds=5)
LONGEST_WAIT = timedelta(minutes=10)
RECHECK_AFTER = timedelta(seconds=2)
# A reply that is held for longer than this says so on its timeline.
_USUAL_WAIT = timedelta(seconds=10)
# After a failed poll, the pause before the next doubles from the first of these to the second.
_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=5), timedelta(seconds=30)

WAITING = (
    "The mailbox could not be checked for an answer from a person. "
    "The reply waits for it for up to 10 minutes, and then leaves."
)


class Looks:
    """What the send worker knows of the mailboxes of one batch of due mail.

    Create it before testing the replies for conflicts. A poll that ends in between would otherwise count,
    although the test did not see what it stored.
    """

    def __init__(self, due: Sequence[OutboundMessage]) -> None:
        self._by_mail: dict[int, list[MailboxLook]] = {}
        self._requested: set[int] = set()
        found: dict[tuple[int | None, int], list[MailboxLook]] = {}
        for reply in filter(answer_once.can_be_outdated, due):
            key = (reply.inbox_id, reply.agent_id)
            if key not in found:
                found[key] = _looks_for(reply)
            self._by_mail[reply.pk] = found[key]

    def hold(self, updates: StatusUpdates, reply: OutboundMessage) -> bool:
        """Put a locked reply back into the queue if it must wait for a poll. Return whether it must."""
        now, first_time = timezone.now(), reply.held_since is None
        since = reply.held_since or now
        outdated = [look for look in self._by_mail.get(reply.pk, []) if not _is_fresh(look, since, now)]
        if outdated and all(_went_unused(look, since, now) for look in outdated):
            since = now
        if not outdated or now >= since + LONGEST_WAIT:
            if not first_time:
                updates.change(reply, held_since=None, reason="" if reply.reason == WAITING else reply.reason)
            return False

        for look in outdated:
            if look.retry_at is None or look.retry_at <= now:
                self._request_poll(look.inbox_id, after_running_poll=first_time and look.retry_at is None)
        unread = [look for look in outdated if not _was_read_since(look, since)]
        is_late = any(look.retry_at or now > since + _USUAL_WAIT for look in unread)
        if is_late and reply.reason != WAITING:
            updates.event(reply, "deferred", WAITING)
            updates.change(reply, status=Status.QUEUED, reason=WAITING)
        next_poll = min(look.retry_at or now for look in outdated)
        due_at = min(max(now + RECHECK_AFTER, next_poll), since + LONGEST_WAIT)
        updates.change(reply, held_since=since, due_at=due_at)
        return True

    def _request_poll(self, inbox_id: int, *, after_running_poll: bool) -> None:
        if inbox_id in self._requested:
            return
        if after_running_poll or not poll_lease.leased_cursors().filter(pk=inbox_id).exists():
            self._requested.add(inbox_id)
            # Not in this transaction, because inboxes must be locked before outbound mail.
            transaction.on_commit(partial(polls.request_polls, [inbox_id]), robust=True)


def _looks_for(reply: OutboundMessage) -> list[MailboxLook]:
    """Return a look for each mailbox in which a person could answer the reply's thread."""
    around = thread_coverage.inboxes_around(reply) & polls.mailboxes()
    ids = list(around.exclude(sync=Inbox.Sync.OFF).order_by().values_list("pk", flat=True))
    stored = MailboxLook.objects.in_bulk(ids)
    return [stored.get(pk) or MailboxLook(inbox_id=pk) for pk in ids]


def _is_fresh(look: MailboxLook, held_since: datetime, now: datetime) -> bool:
    if look.started_at is None or look.finished_at is None:
        return False
    # A poll that took longer than FRESH_FOR counts too if the reply waited for it, or none ever would.
    return look.started_at >= min(now - FRESH_FOR, held_since) and look.finished_at >= now - FRESH_FOR


def _was_read_since(look: MailboxLook, held_since: datetime) -> bool:
    """Return whether the mailbox's last poll succeeded, and began while the reply was held."""
    return look.retry_at is None and look.started_at is not None and look.started_at >= held_since


def _went_unused(look: MailboxLook, held_since: datetime, now: datetime) -> bool:
    """Return whether the reply had its poll, but something else then kept it, such as a provider's pause."""
    is_old = look.finished_at is not None and look.finished_at < now - timedelta(minutes=1)
    return is_old and _was_read_since(look, held_since)


def record_look(inbox: Inbox, started_at: datetime) -> None:
    """Note that a poll has read every folder, and make the replies due that are held for it."""
    _save(inbox, started_at=started_at, finished_at=timezone.now(), retry_at=None)
    for integration_id in _make_due(inbox):
        wake(tasks.send, integration_id)


def record_failure(inbox: Inbox, result: reading.Result, failures: int) -> None:
    """Note that a poll has failed, so that waiting replies neither flood the host nor lock the account."""
    pause = _FIRST_RETRY * (1 << min(failures - 1, 12))
    if result.throttled:
        pause = polls.throttle_backoff(failures, result.retry_after)
    elif result.login_refused:
        pause = min(2 * pause, polls.LONGEST_BACKOFF)
    else:
        pause = min(pause, _LONGEST_RETRY)
    _save(inbox, retry_at=timezone.now() + pause)


def _save(inbox: Inbox, **times: datetime | None) -> None:
    # Only the holder of the mailbox's lease gets here, so no two create the row at once.
    if not MailboxLook.objects.filter(pk=inbox.pk).update(**times):
        MailboxLook.objects.create(inbox=inbox, **times)


def _make_due(inbox: Inbox) -> set[int]:
    """Put the replies that may be held for this mailbox ahead of the mail that was accepted after them.

    Behind a backlog, the look would be out of date again each time that their turn came.
    """
    held = OutboundMessage.objects.filter(
        Q(inbox_id=inbox.pk) | Q(inbox_id=None),
        held_since__isnull=False,
        status__in=[Status.QUEUED, Status.SCHEDULED],
    )
    if not held.exists():
        return set()
    with transaction.atomic():
        locked = dict(held.select_for_update(skip_locked=True).values_list("pk", "integration_id"))
        OutboundMessage.objects.filter(pk__in=locked).update(due_at=F("created_at"))
    return set(locked.values())
