"""Queues write-back jobs, and knows the function that does each kind of job.

A job is queued in the transaction that causes it, so a crash cannot separate the two. Its handler may be
cut off at any point and run again, and must then neither repeat a change nor leave it half made.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.utils import timezone

from inboxes import tasks
from inboxes.models import Inbox, MailboxJob, Message
from integrations.queue.wakeups import wake

if TYPE_CHECKING:
    from inboxes.writeback.mailbox import Mailbox

Handler = Callable[[MailboxJob, "Mailbox"], None]


class NotYet(Exception):
    """A handler raises this to run again after some seconds. It does not count as a failure."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


@dataclass(frozen=True)
class Kind:
    title: str
    run: Handler


KINDS: dict[str, Kind] = {}


def handler(kind: str, title: str) -> Callable[[Handler], Handler]:
    """Register the function that does this kind of job. Never rename a kind: stored jobs have its name."""

    def register(function: Handler) -> Handler:
        KINDS[kind] = Kind(title, function)
        return function

    return register


def title(job: MailboxJob) -> str:
    """Say what the job does, for a page or the log."""
    return KINDS[job.kind].title if job.kind in KINDS else job.kind


def message_of(job: MailboxJob) -> Message:
    """Return the stored mail of a job whose kind always has one."""
    assert job.message is not None
    return job.message


def account_of(inbox: Inbox) -> str:
    return f"{inbox.username.lower()} at {inbox.host}"


def queue(inbox: Inbox, kind: str, *, order_key: UUID, delay: float = 0, **fields: Any) -> None:
    """Queue a job that is due in `delay` seconds. `fields` are those of MailboxJob."""
    queue_all(inbox, [MailboxJob(kind=kind, order_key=order_key, **fields)], delay=delay)


def queue_all(inbox: Inbox, unsaved: Sequence[MailboxJob], *, delay: float = 0) -> None:
    """Queue these jobs in their order, unless the inbox does not allow writing."""
    if not unsaved or not inbox.writes_back:
        return
    due_at = timezone.now() + timedelta(seconds=delay)
    for job in unsaved:
        job.inbox, job.account, job.due_at = inbox, account_of(inbox), due_at
    MailboxJob.objects.bulk_create(unsaved, batch_size=500)
    if not delay:
        wake(tasks.write_back, inbox.pk)
