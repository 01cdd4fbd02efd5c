"""What the inbox's page and the front page say about a mailbox's folders, IDLE, history and write-back."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import Count, QuerySet

from inboxes.idle import status as idle_status
from inboxes.models import Folder, Inbox, MailboxJob
from inboxes.sync import history
from inboxes.writeback import failures, jobs

_MAX_LISTED = 10
# An import is retried by itself, so it needs a person only after this many failures in a row.
_FAILED_IMPORTS = 3
_IDLE_FAILS = "IDLE is failing, so new mail waits for the next poll."
_IMPORT_FAILS = "The import of older mail keeps failing."
_NOT_FOLLOWED = "Mailward does not see the mail that people send."
# What it means for two-way sync that the mailbox has no folder for a role.
_WITHOUT: dict[str, str] = {
    Folder.Role.SENT: f"{_NOT_FOLLOWED} It files no copies either.",
    Folder.Role.DRAFTS: "Drafts wait in the admin instead.",
    Folder.Role.ARCHIVE: "A thread that is done stays where it is, and is marked as read.",
}


def panel(inbox: Inbox) -> dict[str, Any]:
    """Return the context for the part of mailward/inbox.html that is about an IMAP mailbox."""
    failing = failing_changes(inbox)
    return {
        "folders": _folders(inbox),
        "idle": idle_status.describe(inbox),
        "history": history.progress(inbox),
        "failing_jobs": [(jobs.title(job), job) for job in failing[:_MAX_LISTED]],
        "failing_count": failing.count(),
    }


def failing_changes(inbox: Inbox) -> QuerySet[MailboxJob]:
    """Return the failing write-back jobs. Without two-way sync, any that are left will be dropped."""
    return failures.failing(inbox) if inbox.writes_back else MailboxJob.objects.none()


def missing_roles(inbox: Inbox, found: Collection[str]) -> dict[str, str]:
    """Return the roles that the inbox's sync mode uses and that no folder has, each with the effect."""
    if inbox.writes_back:
        return {role: effect for role, effect in _WITHOUT.items() if role not in found}
    if inbox.follows_people and Folder.Role.SENT not in found:
        return {Folder.Role.SENT: _NOT_FOLLOWED}
    return {}


def _folders(inbox: Inbox) -> list[tuple[str, str, str]]:
    """Return the role, the name and the problem of each folder. One that was not found may have no name."""
    folders = list(inbox.folders.defer("history").order_by("name"))
    if not folders or not (inbox.follows_people or inbox.extra_folders):
        return []
    missing = missing_roles(inbox, {folder.role for folder in folders})
    rows = []
    for role in Folder.Role:
        for folder in folders:
            if folder.role == role:
                problem = "The mailbox has no folder of this name." if folder.missing else ""
                rows.append((str(role.label), folder.name, problem))
        if role in missing:
            rows.append((str(role.label), "", f"{missing[role]} If there is one, name it under Sharing."))
    return rows


def first_alert(inbox: Inbox) -> str:
    """Return what `alerts` would say first about this inbox, or "" if nothing."""
    if not inbox.active:
        return ""
    if count := failing_changes(inbox).count():
        return _unwritten(count)
    if (idle := idle_status.describe(inbox)) and idle.failing:
        return f"{_IDLE_FAILS} {idle.text}"
    stuck = history.unfinished().filter(inbox=inbox, failures__gte=_FAILED_IMPORTS).first()
    return f"{_IMPORT_FAILS} {stuck.error}" if stuck else ""


def _unwritten(count: int) -> str:
    return f"{count} change{'s' * (count != 1)} could not be written to the mailbox."


def alerts(inboxes: QuerySet[Inbox]) -> Iterator[tuple[Inbox, str]]:
    """Yield the problems of these inboxes that need a person, apart from failing polls."""
    inboxes = inboxes.filter(kind=Inbox.Kind.IMAP, active=True)
    failing = (
        failures.failing().filter(inbox__in=inboxes.filter(sync=Inbox.Sync.TWO_WAY)).order_by("inbox_id")
    )
    counts = dict(failing.values_list("inbox_id").annotate(count=Count("pk"))[:_MAX_LISTED])
    for inbox in inboxes.filter(pk__in=counts):
        yield inbox, _unwritten(counts[inbox.pk])
    # While polls fail, their own error names the cause.
    states = idle_status.describe_all()
    closed = [name for name, state in states.items() if state.failing]
    for inbox in inboxes.filter(name__in=closed, last_error="")[:_MAX_LISTED]:
        yield inbox, f"{_IDLE_FAILS} {states[inbox.name].text}"
    stuck = history.unfinished().filter(
        inbox__in=inboxes.filter(last_error=""), failures__gte=_FAILED_IMPORTS
    )
    for job in stuck.select_related("inbox")[:_MAX_LISTED]:
        yield job.inbox, f"{_IMPORT_FAILS} {job.error}"
