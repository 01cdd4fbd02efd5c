"""Turns the changes that servers report into polls, without losing a change and without a storm of logins."""

from collections.abc import Collection

from django.db.models import Q

from inboxes import tasks
from inboxes.idle import mailboxes
from inboxes.imap.idle import Change
from inboxes.sync import poll_lease, polls
from integrations.queue.wakeups import wake

# The least time since the mailbox's last request. All changes within it share one poll.
PAUSE_SECONDS = {Change.NEW_MAIL: 1, Change.FLAGS_OR_REMOVAL: 3}
# How long a request is held back before the next try, while the mailbox's polls fail.
HOLD_SECONDS = 1


class PollRequests:
    """The polls that are still to be requested. Times are monotonic."""

    def __init__(self) -> None:
        self._due_at: dict[int, float] = {}
        self._requested_at: dict[int, float] = {}

    def add(self, inbox_id: int, change: Change, now: float) -> None:
        last = self._requested_at.get(inbox_id)
        due_at = now if last is None else last + PAUSE_SECONDS[change]
        self._due_at[inbox_id] = min(due_at, self._due_at.get(inbox_id, due_at))

    def send_due(self, now: float) -> None:
        """Request the polls that are due. If the database fails, they are kept for the next call."""
        due = [inbox_id for inbox_id, due_at in self._due_at.items() if due_at <= now]
        if not due:
            return
        found = mailboxes.inboxes().filter(pk__in=due).annotate(failing=mailboxes.polls_fail())
        is_failing = dict(found.order_by().values_list("pk", "failing"))
        polls.request_polls([inbox_id for inbox_id, failing in is_failing.items() if not failing])
        for inbox_id in due:
            # A failing mailbox keeps to its backoff. The request waits, because the poll that ends the
            # failures may have looked at the folder just before this change.
            if is_failing.get(inbox_id):
                self._due_at[inbox_id] = now + HOLD_SECONDS
            else:
                del self._due_at[inbox_id]
                self._requested_at[inbox_id] = now


def wake_overdue(inbox_ids: Collection[int]) -> None:
    """Wake the requested polls and the retries that have not started, which beat does only once a minute.

    The broker may have lost a wake-up, or a dead worker's lease on the mailbox may have just run out.
    """
    waiting = polls.due().filter(Q(next_poll_at=None) | mailboxes.polls_fail(), pk__in=inbox_ids)
    for inbox_id in waiting.exclude(pk__in=poll_lease.leased_cursors().values("pk")).values_list(
        "pk", flat=True
    ):
        wake(tasks.poll, inbox_id, expires=10)
