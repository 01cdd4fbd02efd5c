"""What the inbox's page and the front page say about a mailbox's folders, IDLE, history and write-back."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, QuerySet

from inboxes.idle import status as idle_status
from inboxes.models import Folder, Inbox
from inboxes.writeback import failures, jobs

_MAX_LISTED = 10
# What it means for an inbox with sync that the mailbox has no folder for a role.
_WITHOUT = {
    Folder.Role.SENT: "Mailward sees no mail that people send, and files no copies.",
    Folder.Role.DRAFTS: "Drafts cannot be put in the mailbox.",
    Folder.Role.ARCHIVE: "A thread that is done stays where it is, and is marked as read.",
}


def panel(inbox: Inbox) -> dict[str, Any]:
    """Return the context for the part of mailward/inbox.html that is about an IMAP mailbox."""
    failing = failures.failing(inbox)
    return {
        "folders": _folders(inbox),
        "idle": idle_status.describe(inbox),
        "failing_jobs": [(jobs.title(job), job) for job in failing[:_MAX_LISTED]],
        "failing_count": failing.count(),
    }


def _folders(inbox: Inbox) -> list[tuple[str, str, str]]:
    """Return each role with its folder's name, or else with what the lack of that folder means."""
    found = list(inbox.folders.order_by("name"))
    if not found or not (inbox.follows_people or inbox.extra_folders):
        return []
    needed = list(_WITHOUT) if inbox.writes_back else [Folder.Role.SENT] if inbox.follows_people else []
    rows = []
    for role in Folder.Role:
        names = [folder.name for folder in found if folder.role == role]
        rows += [(str(role.label), name, "") for name in names]
        if not names and role in needed:
            rows.append((str(role.label), "", _WITHOUT[role]))
    return rows


def alerts(inboxes: QuerySet[Inbox]) -> Iterator[tuple[Inbox, str]]:
    """Yield the problems of these inboxes that need a person, apart from failing polls."""
    inboxes = inboxes.filter(kind=Inbox.Kind.IMAP, active=True)
    failing = (
        failures.failing().filter(inbox__in=inboxes.filter(sync=Inbox.Sync.TWO_WAY)).order_by("inbox_id")
    )
    counts = dict(failing.values_list("inbox_id").annotate(count=Count("pk"))[:_MAX_LISTED])
    for inbox in inboxes.filter(pk__in=counts):
        count = counts[inbox.pk]
        yield inbox, f"{count} change{'s' * (count != 1)} could not be written to the mailbox."
    # While polls fail, their own error names the cause.
    states = idle_status.describe_all()
    closed = [name for name, state in states.items() if state.failing]
    for inbox in inboxes.filter(name__in=closed, last_error="")[:_MAX_LISTED]:
        yield inbox, f"IDLE is failing, so new mail waits for the next poll. {states[inbox.name].text}"
