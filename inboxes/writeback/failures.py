"""Decides when a write-back job that failed is tried again, and shows and retries those that keep failing."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from activity.log import record
from activity.models import WRITE_FAILED
from inboxes import imap, tasks
from inboxes.models import Inbox, MailboxJob
from inboxes.writeback import jobs
from integrations.queue import leases
from integrations.queue.wakeups import wake

# A job counts as failing from this attempt on. A single broken connection is not worth anyone's attention.
FAILING_FROM = 3
# A job that fails although the mailbox is available is given up after this many attempts, which take about
# 45 minutes, because the later jobs of its thread wait for it.
MAX_ATTEMPTS = 10
# While the whole mailbox is unavailable, a job is tried for this long.
RETRY_FOR = timedelta(days=7)
KEEP_FOR = timedelta(days=30)
_LONGEST_BACKOFF_SECONDS = 3600
# Frequent logins with a wrong password could get the account locked.
_SECONDS_AFTER_REFUSED_LOGIN = 600


def failing(inbox: Inbox | None = None) -> QuerySet[MailboxJob]:
    """Return the jobs that keep failing or have been given up, oldest first."""
    rows = MailboxJob.objects.filter(inbox=inbox) if inbox else MailboxJob.objects.all()
    return rows.filter(Q(attempts__gte=FAILING_FROM) | Q(due_at=None)).exclude(last_error="").order_by("pk")


def retry(inbox: Inbox) -> int:
    """Try the inbox's failed jobs again now, also those that were given up. Return their number."""
    failed = MailboxJob.objects.filter(inbox=inbox, lease=None).exclude(last_error="")
    count = failed.update(due_at=timezone.now(), attempts=0, unavailable_at=None)
    wake(tasks.write_back, inbox.pk)
    return count


def expired() -> QuerySet[MailboxJob]:
    """Return the jobs that are too old to be wanted: given up, or left in an inbox that is switched off."""
    return MailboxJob.objects.filter(created_at__lt=timezone.now() - KEEP_FOR)


@transaction.atomic
def record_failure(inbox: Inbox, job: MailboxJob, error: Exception, *, unavailable: bool) -> None:
    """Store why a leased job failed, and when it runs again. `unavailable` makes the other jobs wait too."""
    now = timezone.now()
    # The attempts during an outage say nothing about the job itself.
    attempts = 1 if job.unavailable_at and not unavailable else job.attempts
    given_up = now > job.created_at + RETRY_FOR if unavailable else attempts >= MAX_ATTEMPTS
    due_at = leases.backoff(attempts, max_seconds=_LONGEST_BACKOFF_SECONDS, retry_after=_least_wait(error))
    if not leases.finish(
        job,
        due_at=None if given_up else due_at,
        attempts=attempts,
        last_error=str(error),
        unavailable_at=now if unavailable else None,
    ):
        return
    if given_up or attempts == FAILING_FROM:
        data = {"inbox": inbox.name, "job": jobs.title(job), "error": str(error), "given_up": given_up}
        record(WRITE_FAILED, inbox_id=inbox.pk, data=data)


def _least_wait(error: Exception) -> float:
    if isinstance(error, imap.Throttled):
        return error.retry_after
    if isinstance(error, imap.MailboxError) and error.refused:
        return _SECONDS_AFTER_REFUSED_LOGIN
    return 0
