"""Decides when each mailbox is polled, runs the poll, and records its result."""

import logging
import time
from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from activity.log import record
from inboxes import imap, tasks
from inboxes.models import Cursor, IdleConnection, Inbox
from inboxes.signals import poll_failed
from inboxes.sync import access_tokens, logins, poll_lease
from inboxes.sync.reading import Reading, Result
from integrations.queue.dispatcher import stopping
from integrations.queue.wakeups import wake
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.polling")

# After 240 s, stop starting batches and queue another poll. After 600 s, close the connection.
SOFT_DEADLINE_SECONDS = 240
DEADLINE_SECONDS = 600
LONGEST_BACKOFF = timedelta(hours=4)
LONGEST_THROTTLE_BACKOFF = timedelta(hours=1)
# A server that asks for a longer wait is asked again after this long.
LONGEST_RETRY_AFTER = timedelta(days=1)
# A failed poll of an inbox with IDLE is repeated after a pause that doubles between these two.
FIRST_IDLE_RETRY, LONGEST_IDLE_RETRY = timedelta(seconds=5), timedelta(minutes=5)
# The pause between polls while a call waits for mail. Waiting calls ask once a second, so the next poll
# starts within 10 seconds.
PAUSE_WHILE_WAITING = timedelta(seconds=9)


def mailboxes() -> QuerySet[Inbox]:
    """Return the inboxes that are polled. One with an OAuth app is not, until someone has signed in."""
    has_login = Q(oauth_app=None) | Q(oauth_refresh_token__isnull=False)
    return Inbox.objects.filter(has_login, kind=Inbox.Kind.IMAP, active=True)


def due() -> QuerySet[Inbox]:
    """Return the mailboxes that should be polled now."""
    due_now = Q(next_poll_at__isnull=True) | Q(last_checked_at__isnull=True)
    return mailboxes().filter(due_now | Q(next_poll_at__lte=timezone.now()))


def wake_due() -> None:
    """Queue a poll for each mailbox that is due and is not being polled."""
    # Mailboxes whose last poll failed go last, because one that hangs holds a thread.
    idle = due().exclude(pk__in=poll_lease.leased_cursors().values("pk"))
    for inbox_id in idle.order_by("last_error").values_list("pk", flat=True):
        wake(tasks.poll, inbox_id, expires=120)


def request_poll(inbox: Inbox) -> None:
    """Poll the mailbox as soon as possible, or again after the poll that is running."""
    request_polls([inbox.pk])


def request_polls(inbox_ids: Collection[int]) -> None:
    """Do what `request_poll` does, for several mailboxes."""
    Inbox.objects.filter(pk__in=inbox_ids).update(next_poll_at=None)
    for inbox_id in inbox_ids:
        wake(tasks.poll, inbox_id)


def poll_for_waiters(inbox_ids: Collection[int], *, relies_on_idle: bool = False) -> None:
    """Queue a poll for each of these mailboxes that has not just had one, because a call waits for its mail.

    A mailbox whose last poll failed keeps to its schedule, so that waiting cannot get the account locked.
    With `relies_on_idle`, so does one whose new mail an open IDLE connection reports.
    """
    now = timezone.now()
    recently = now - PAUSE_WHILE_WAITING
    overdue = (
        mailboxes()
        .exclude(last_checked_at__gt=recently)
        .exclude(next_poll_at__range=(recently, now + timedelta(seconds=1)))  # A poll is queued or starting.
        .exclude(pk__in=poll_lease.leased_cursors().values("pk"))
        .exclude(pk__in=Cursor.objects.filter(failures__gt=0).values("pk"))
    )
    if relies_on_idle:
        connected = IdleConnection.objects.filter(state=IdleConnection.State.CONNECTED, due_at__gt=now)
        # IDLE watches only the main folder.
        overdue = overdue.exclude(pk__in=connected.filter(inbox__extra_folders=[]).values("pk"))
    # The mail of a routed inbox arrives with a poll of the inbox that it is routed through.
    sources = Inbox.objects.filter(pk__in=inbox_ids).order_by().values_list("pk", "via")
    for inbox_id in overdue.filter(pk__in={via or pk for pk, via in sources}).values_list("pk", flat=True):
        # The update tests the conditions again, because another process may be doing the same.
        if overdue.filter(pk=inbox_id).update(next_poll_at=now):
            wake(tasks.poll, inbox_id, expires=120)


def poll(among: QuerySet[Inbox], inbox_id: int, progress: Callable[[int], object] = int) -> Result | None:
    """Poll one mailbox, and call `progress` with the number of mails that each batch stored.

    Return None if the mailbox is not in `among`, if another poll holds or takes over its lease, or if the
    worker is shutting down.
    """
    found = among.filter(pk=inbox_id).select_related(
        "password", "oauth_client_secret", "oauth_refresh_token", "oauth_app__client_secret"
    )
    if stopping.is_set() or not found.exists():
        return None
    with poll_lease.acquire(inbox_id) as cursor:
        if cursor is None or (inbox := found.first()) is None:
            return None
        # Keep the mailbox due, in case this process dies. A `request_poll` during the poll overwrites this
        # time, and `_record_result` then leaves the mailbox due.
        started = timezone.now()
        Inbox.objects.filter(pk=inbox_id).update(next_poll_at=started)
        try:
            result = _read_mailbox(inbox, cursor, progress)
            _record_result(inbox, cursor, result, started)
            if result.failed:
                poll_failed.send(Inbox, inbox=inbox, cursor=cursor, result=result)
        except poll_lease.LeaseLost:
            return None
    return result


def _read_mailbox(inbox: Inbox, cursor: Cursor, progress: Callable[[int], object]) -> Result:
    result, end = Result(), time.monotonic() + SOFT_DEADLINE_SECONDS
    login = None
    try:
        login = logins.login_for(inbox)
        with imap.connect(login, DEADLINE_SECONDS) as session:
            Reading(inbox, cursor, session, result, progress, end).run()
    except imap.Throttled as error:
        result.failed, result.error = True, str(error)
        result.throttled, result.retry_after = True, error.retry_after
    except (imap.MailboxError, VaultLocked) as error:
        result.failed, result.error = True, str(error)
        result.login_refused = isinstance(error, imap.MailboxError) and error.refused
        if login and result.login_refused:
            result.error = access_tokens.ended_grant(inbox) or result.error
    except (poll_lease.LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("A poll failed", extra={"fields": {"inbox": inbox.name}})
        result.failed, result.error = True, "Mailward failed to read this mailbox. Its log has the details."
    return result


def _failures_in_a_row(cursor: Cursor, result: Result) -> int:
    if not result.failed:
        return 0
    if result.throttled and result.stored:
        return 1  # The last wait was long enough to get more mail, so the next need not be longer.
    return cursor.failures + 1


def throttle_backoff(failures: int, retry_after: float) -> timedelta:
    """Return 2 minutes, doubling with each failure, and at least as long as the server asks."""
    backoff = min(timedelta(minutes=1 << min(failures, 10)), LONGEST_THROTTLE_BACKOFF)
    return max(backoff, timedelta(seconds=min(retry_after, LONGEST_RETRY_AFTER.total_seconds())))


def refusal_backoff(failures: int) -> timedelta:
    """Return 10 minutes, doubling with each refused login, so that the host does not lock the account."""
    return min(timedelta(minutes=5 << min(failures, 10)), LONGEST_BACKOFF)


def _next_poll_at(inbox: Inbox, result: Result, failures: int, started: datetime) -> datetime | None:
    """Return when to poll next, or None to poll again at once."""
    if result.more:
        return None
    pause = timedelta(minutes=inbox.poll_interval_minutes)
    if inbox.idle and result.failed:
        # IDLE asks for no poll while polls fail, and such an inbox may have an interval of a whole day.
        retry = min(FIRST_IDLE_RETRY * (1 << min(failures - 1, 10)), LONGEST_IDLE_RETRY, pause)
        if not result.throttled and not result.login_refused:
            return timezone.now() + retry
        pause = retry
    if result.throttled:
        return timezone.now() + max(pause, throttle_backoff(failures, result.retry_after))
    if result.login_refused:
        pause = max(pause, refusal_backoff(failures))
    # Round down to the minute. Beat ticks on the minute, so every poll would otherwise just miss its tick.
    return started.replace(second=0, microsecond=0) + pause


@transaction.atomic
def _record_result(inbox: Inbox, cursor: Cursor, result: Result, started: datetime) -> None:
    failures = _failures_in_a_row(cursor, result)
    if failures != cursor.failures:
        poll_lease.update_cursor(cursor, failures=failures)
    row = Inbox.objects.filter(pk=inbox.pk)
    row.update(last_checked_at=timezone.now(), last_error=result.error)
    next_poll_at = _next_poll_at(inbox, result, failures, started)
    row.filter(next_poll_at=started).update(next_poll_at=next_poll_at)
    if result.failed and result.error != inbox.last_error:
        record("inbox.poll_failed", inbox_id=inbox.pk, data={"inbox": inbox.name, "error": result.error})
