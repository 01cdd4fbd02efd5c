"""When a mailbox is polled, and what is noted of each poll."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from activity.log import record
from inboxes import imap, tasks
from inboxes.models import Cursor, Inbox
from inboxes.sync import batches, logins, poll_lease
from integrations.queue.dispatcher import stopping
from integrations.queue.wakeups import wake
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.polling")

# A poll begins no batch after the first, and goes on as a new one. At the second it is cut off.
TURN_SECONDS = 240
DEADLINE_SECONDS = 600
LONGEST_BACKOFF = timedelta(hours=4)
LONGEST_THROTTLE_BACKOFF = timedelta(hours=1)
# A server that asks for a longer wait is asked again after this long.
LONGEST_RETRY_AFTER = timedelta(days=1)


@dataclass
class Result:
    stored: int = 0
    # Mail may be left.
    more: bool = False
    failed: bool = False
    login_refused: bool = False
    throttled: bool = False
    # The seconds that a throttling server asked us to wait.
    retry_after: float = 0
    # For `last_error`. It is also set when the poll got through, but could not parse a mail.
    error: str = ""


def mailboxes() -> QuerySet[Inbox]:
    return Inbox.objects.filter(kind=Inbox.Kind.IMAP, active=True)


def due() -> QuerySet[Inbox]:
    at_once = Q(next_poll_at__isnull=True) | Q(last_checked_at__isnull=True)
    return mailboxes().filter(at_once | Q(next_poll_at__lte=timezone.now()))


def wake_due() -> None:
    # Those that failed go last, since one that hangs holds a thread.
    idle = due().exclude(pk__in=poll_lease.is_held().values("pk"))
    for inbox_id in idle.order_by("last_error").values_list("pk", flat=True):
        wake(tasks.poll, inbox_id, expires=120)


def request_poll(inbox: Inbox) -> None:
    Inbox.objects.filter(pk=inbox.pk).update(next_poll_at=None)
    wake(tasks.poll, inbox.pk)


def poll(among: QuerySet[Inbox], inbox_id: int, progress: Callable[[int], object] = int) -> Result | None:
    """None if the mailbox is not among those given, or if another poll has it."""
    found = among.filter(pk=inbox_id).select_related("password", "oauth_client_secret", "oauth_refresh_token")
    if stopping.is_set() or not found.exists():
        return None
    with poll_lease.turn(inbox_id) as cursor:
        if cursor is None or (inbox := found.first()) is None:
            return None
        # It stays due in case this process dies, and a request during the poll replaces the mark.
        started = timezone.now()
        Inbox.objects.filter(pk=inbox_id).update(next_poll_at=started)
        try:
            result = _read(inbox, cursor, progress)
            _note(inbox, cursor, result, started)
        except poll_lease.LeaseLost:
            return None
    return result


def _read(inbox: Inbox, cursor: Cursor, progress: Callable[[int], object]) -> Result:
    result, end = Result(), time.monotonic() + TURN_SECONDS
    try:
        with imap.open_folder(logins.login_for(inbox), DEADLINE_SECONDS) as folder:
            for messages in batches.store_new(inbox, cursor, folder):
                result.stored += len(messages)
                progress(len(messages))
                for message in (message for message in messages if message.problem):
                    result.error = f"The mail {message.uid} is listed, but flagged. {message.problem}"
                if stopping.is_set() or time.monotonic() > end:
                    result.more = True
                    break
    except imap.Throttled as error:
        result.failed, result.error = True, str(error)
        result.throttled, result.retry_after = True, error.retry_after
    except (imap.MailboxError, VaultLocked) as error:
        result.failed, result.error = True, str(error)
        result.login_refused = isinstance(error, imap.MailboxError) and error.refused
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


def _next_poll_at(inbox: Inbox, result: Result, failures: int, started: datetime) -> datetime | None:
    """None means at once."""
    if result.more:
        return None
    pause, doubling = timedelta(minutes=inbox.poll_interval_minutes), 2 ** min(failures, 10)
    if result.throttled:  # 2 minutes from now, twice as long each time, and at least what the server asks.
        backoff = min(timedelta(minutes=doubling), LONGEST_THROTTLE_BACKOFF)
        asked = timedelta(seconds=min(result.retry_after, LONGEST_RETRY_AFTER.total_seconds()))
        return timezone.now() + max(pause, backoff, asked)
    if result.login_refused:  # 10 minutes, and twice as long each time, so that we lock no account.
        pause = max(pause, min(timedelta(minutes=5) * doubling, LONGEST_BACKOFF))
    # On the minute, as beat ticks, or every poll would just miss its tick.
    return started.replace(second=0, microsecond=0) + pause


@transaction.atomic
def _note(inbox: Inbox, cursor: Cursor, result: Result, started: datetime) -> None:
    failures = _failures_in_a_row(cursor, result)
    if failures != cursor.failures:
        poll_lease.move(cursor, failures=failures)
    row = Inbox.objects.filter(pk=inbox.pk)
    row.update(last_checked_at=timezone.now(), last_error=result.error)
    next_poll_at = _next_poll_at(inbox, result, failures, started)
    row.filter(next_poll_at=started).update(next_poll_at=next_poll_at)
    if result.failed and result.error != inbox.last_error:
        record("inbox.poll_failed", inbox_id=inbox.pk, data={"inbox": inbox.name, "error": result.error})
