"""Runs the due write-back jobs of one mailbox, one after the other over one connection.

This does not use `integrations.queue.dispatcher.Dispatcher`, whose jobs run side by side and without the
database. A write-back job must commit its progress between two commands, and holds the mailbox's lease so
that no poll sees a change half made.
"""

import imaplib
import logging
import time
from datetime import timedelta

from django.db import InterfaceError, OperationalError
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from inboxes import imap, tasks
from inboxes.models import Cursor, Inbox, MailboxJob
from inboxes.sync import logins, poll_lease, polls
from inboxes.writeback import failures, jobs
from inboxes.writeback.mailbox import JobWithdrawn, Mailbox
from integrations.queue import leases
from integrations.queue.dispatcher import stopping
from integrations.queue.wakeups import wake
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.writeback")

# After 5 s, start no more jobs, so that a poll gets its turn. After 300 s, close the connection.
SOFT_DEADLINE_SECONDS = 5
DEADLINE_SECONDS = 300
# After these errors nothing can be recorded. The job runs again when its lease has run out.
_STOP_WORK = (poll_lease.LeaseLost, OperationalError, InterfaceError)


def runnable() -> QuerySet[MailboxJob]:
    """Return the jobs that are due, and wait neither for an earlier job nor for their mailbox."""
    same_inbox = MailboxJob.objects.filter(inbox=OuterRef("inbox"))
    earlier = same_inbox.filter(order_key=OuterRef("order_key"), pk__lt=OuterRef("pk"), due_at__isnull=False)
    rows = leases.due(MailboxJob.objects.filter(inbox__active=True))
    return rows.exclude(Exists(earlier)).exclude(inbox__in=_paused().values("inbox"))


def _paused() -> QuerySet[MailboxJob]:
    """Return the jobs that found their mailbox unavailable, and are waiting to try it again."""
    return MailboxJob.objects.filter(unavailable_at__isnull=False, due_at__gt=timezone.now())


def wake_due() -> None:
    """Wake a worker for each mailbox that has a job to run, and drop the jobs that may no longer run."""
    inboxes = Inbox.objects.filter(pk__in=MailboxJob.objects.values("inbox"))
    if not inboxes.exists():
        return
    for inbox in inboxes:
        _drop_forbidden(inbox)
    # A poll that got through shows that the outage is over, or that the password has been corrected.
    recovered = _paused().filter(
        lease=None, inbox__last_error="", inbox__last_checked_at__gt=F("unavailable_at")
    )
    if ids := list(recovered.values_list("pk", flat=True)):
        MailboxJob.objects.filter(pk__in=ids, lease=None).update(due_at=timezone.now())
    idle = runnable().exclude(inbox__in=poll_lease.leased_cursors().values("pk"))
    for inbox_id in idle.values_list("inbox_id", flat=True).distinct():
        wake(tasks.write_back, inbox_id)


def _drop_forbidden(inbox: Inbox) -> None:
    """Drop the jobs that were queued before writing was switched off, or for another account."""
    its_jobs = MailboxJob.objects.filter(inbox=inbox)
    forbidden = its_jobs.exclude(account=jobs.account_of(inbox)) if inbox.writes_back else its_jobs
    # The sweep comes here often, and on SQLite even a DELETE of nothing waits for the write lock.
    if forbidden.exists():
        forbidden.delete()


def run(inbox_id: int) -> None:
    """Run the mailbox's jobs for a few seconds. If a poll has the mailbox, the next sweep tries again."""
    if stopping.is_set() or not runnable().filter(inbox_id=inbox_id).exists():
        return
    with poll_lease.acquire(inbox_id) as cursor:
        found = Inbox.objects.select_related("password", "oauth_client_secret", "oauth_refresh_token")
        if cursor is None or (inbox := found.filter(pk=inbox_id).first()) is None:
            return
        _drop_forbidden(inbox)
        try:
            _run_session(inbox, cursor)
        except poll_lease.LeaseLost:
            return
    # A poll that is due goes first. The sweep then brings back the jobs that are left.
    if runnable().filter(inbox_id=inbox_id).exists() and not polls.due().filter(pk=inbox_id).exists():
        wake(tasks.write_back, inbox_id)


def _claim(inbox: Inbox) -> MailboxJob | None:
    # The settings may change during a session, whose connection is to the account that it began with.
    allowed = runnable().filter(
        inbox=inbox,
        account=jobs.account_of(inbox),
        inbox__sync=Inbox.Sync.TWO_WAY,
        inbox__host=inbox.host,
        inbox__username=inbox.username,
    )
    claimed = leases.claim(allowed, 1)
    return claimed[0] if claimed else None


def _run_session(inbox: Inbox, cursor: Cursor) -> None:
    """Log in, and run jobs until none is due, the time is up or the connection breaks."""
    if (job := _claim(inbox)) is None:
        return
    logged_in = False
    try:
        with imap.connect(logins.login_for(inbox), DEADLINE_SECONDS) as session:
            mailbox = Mailbox(inbox, cursor, session)
            logged_in, end = True, time.monotonic() + SOFT_DEADLINE_SECONDS
            while job is not None:
                _run_job(job, mailbox)
                job = None if stopping.is_set() or time.monotonic() > end else _claim(inbox)
    except _STOP_WORK:
        raise
    except Exception as error:
        if job is not None:
            unavailable = not logged_in or isinstance(error, imap.Throttled)
            failures.record_failure(inbox, job, _explain(error, inbox), unavailable=unavailable)


def _run_job(job: MailboxJob, mailbox: Mailbox) -> None:
    """Run one job and record its outcome. Raise the errors after which the connection is of no more use."""
    try:
        jobs.KINDS[job.kind].run(job, mailbox)
    except jobs.NotYet as wait:
        due_at = timezone.now() + timedelta(seconds=wait.seconds)
        leases.finish(job, due_at=due_at, attempts=0, last_error="", unavailable_at=None)
    except JobWithdrawn:
        pass
    except (imap.Throttled, imaplib.IMAP4.abort, OSError, *_STOP_WORK):
        raise
    except imaplib.IMAP4.error as error:
        sentence = f"The mail server refused the change. It said: {mailbox.session.server_text(error)}"
        failures.record_failure(mailbox.inbox, job, imap.MailboxError(sentence), unavailable=False)
    except Exception as error:
        failures.record_failure(mailbox.inbox, job, _explain(error, mailbox.inbox), unavailable=False)
    else:
        MailboxJob.objects.filter(pk=job.pk, lease=job.lease).delete()


def _explain(error: Exception, inbox: Inbox) -> Exception:
    """Return an error whose text is fit for the inbox's page. A fault of Mailward's own is logged."""
    if isinstance(error, imap.MailboxError | VaultLocked):
        return error
    logger.error("A write-back job failed", exc_info=error, extra={"fields": {"inbox": inbox.name}})
    return imap.MailboxError("Mailward failed to make this change. Its log has the details.")
