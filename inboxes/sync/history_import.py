"""Imports a mailbox's older mail in the background, newest first. `inboxes.sync.history` queues the job.

The import has a connection of its own, and holds the mailbox's lease only while it stores a batch. New mail
therefore waits for one small batch at most, and a fault here never fails a poll.
"""

import logging
import threading
import time
from datetime import datetime, timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from activity.log import record
from activity.models import HISTORY_FAILED, HISTORY_IMPORTED
from inboxes import imap
from inboxes.models import Cursor, Folder, HistoryImport
from inboxes.sync import history, logins, poll_lease, polls
from inboxes.sync.history import missing_mails
from inboxes.sync.history_folder import NotNow, OldMail
from inboxes.sync.source import Source
from integrations.queue import leases
from integrations.queue.dispatcher import stopping
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.polling")

# After this long, a run makes way for the import of another mailbox.
RUN_SECONDS = 30
LONGEST_BACKOFF_SECONDS = 3600
_SHORT_PAUSE = timedelta(seconds=2)
# Parsing mail takes the processor from polls, so a worker runs only this many imports at once.
_slots = threading.BoundedSemaphore(2)


def run(inbox_id: int) -> None:
    """Import for a while, if the inbox's job is due. If all slots are taken, the next sweep tries again."""
    if stopping.is_set() or not _slots.acquire(blocking=False):
        return
    try:
        for job in leases.claim(history.unfinished().filter(inbox_id=inbox_id), 1):
            _attempt(job)
    finally:
        _slots.release()


def _attempt(job: HistoryImport) -> None:
    try:
        finished = _import(job)
    except (NotNow, poll_lease.LeaseLost):
        leases.finish(job, due_at=timezone.now() + _SHORT_PAUSE)
    except imap.Throttled as error:
        pause = polls.throttle_backoff(job.failures + 1, error.retry_after)
        _record_failure(job, str(error), timezone.now() + pause)
    except (imap.MailboxError, VaultLocked) as error:
        if isinstance(error, imap.MailboxError) and error.refused:
            _record_failure(job, str(error), timezone.now() + polls.refusal_backoff(job.failures + 1))
        else:
            _record_failure(job, str(error), _retry_time(job))
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("An import of older mail failed", extra={"fields": {"inbox": job.inbox.name}})
        _record_failure(job, "Mailward failed to read the mail. Its log has the details.", _retry_time(job))
    else:
        if finished:
            _record_end(job)
        elif leases.finish(job, due_at=timezone.now()):
            # A sweep wakes the job that has waited longest first.
            history.wake_due()


def _import(job: HistoryImport) -> bool:
    """Import batches for up to RUN_SECONDS, and return whether no mail is left."""
    inbox, end = job.inbox, time.monotonic() + RUN_SECONDS
    cursor = Cursor.objects.defer("history").get(pk=inbox.pk)
    rows: list[Folder | None] = [*(row for row in history.other_folders(inbox) if missing_mails(inbox, row))]
    if missing_mails(inbox, cursor):
        rows.insert(0, inbox.folders.filter(role=Folder.Role.MAIN).defer("history").first())
    if not rows:
        return True
    if cursor.failures:
        raise NotNow  # While polls fail, more logins could keep new mail out for longer.
    if inbox.follows_people and None in rows:
        raise NotNow  # Sync has just been switched on, and no poll has made the folders' rows yet.
    with imap.connect(logins.login_for(inbox), polls.DEADLINE_SECONDS) as session:
        folders, unavailable = [], None
        for row in rows:
            try:
                folders.append(OldMail(job, Source.open(inbox, cursor, session, row)))
            except imap.FolderUnavailable as error:
                unavailable = error  # The other folders need not wait for this one.
        while unfinished := [folder for folder in folders if not folder.is_finished]:
            chosen = max(unfinished, key=OldMail.priority)
            chosen.import_batch(sum(folder.remaining for folder in unfinished if folder is not chosen))
            if stopping.is_set() or time.monotonic() > end:
                return False
    if unavailable:
        raise unavailable
    return True


def _retry_time(job: HistoryImport) -> datetime:
    return leases.backoff(job.failures + 1, max_seconds=LONGEST_BACKOFF_SECONDS)


@transaction.atomic
def _record_failure(job: HistoryImport, error: str, retry_at: datetime) -> None:
    if leases.finish(job, due_at=retry_at, failures=job.failures + 1, error=error) and error != job.error:
        record(HISTORY_FAILED, inbox_id=job.inbox_id, data={"inbox": job.inbox.name, "error": error})


@transaction.atomic
def _record_end(job: HistoryImport) -> None:
    if leases.finish(job, due_at=None, remaining=0, failures=0, error="", singly=0, stuck_uid=0):
        detail = str(history.Progress(job.imported, job.imported, finished=True, error=""))
        data = {"inbox": job.inbox.name, "count": job.imported, "detail": detail}
        record(HISTORY_IMPORTED, inbox_id=job.inbox_id, data=data)
