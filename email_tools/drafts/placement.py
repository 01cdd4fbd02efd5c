"""Decides whether a draft goes to a mailbox's Drafts folder, and queues the jobs that write there."""

from email_tools.models import FolderDraft, OutboundMessage
from inboxes import threads
from inboxes.models import Folder, Inbox
from inboxes.writeback import jobs
from integrations.models import Integration

# The kinds of write-back job. Their handlers are in email_tools.drafts.writing.
SAVE_JOB = "save_draft"
REMOVE_JOB = "remove_draft"


def obstacle(inbox: Inbox | None) -> str:
    """Return why drafts cannot be written to this inbox now, or an empty string if they can."""
    if inbox is None:
        return "its inbox has been deleted"
    if not inbox.active:
        return "its inbox is switched off"
    if not inbox.writes_back:
        return "two-way sync is switched off for its inbox"
    if not Folder.objects.filter(inbox=inbox, role=Folder.Role.DRAFTS).exists():
        return "its mailbox has no Drafts folder"
    return ""


def takes_drafts(integration: Integration) -> bool:
    """Return whether the integration names an inbox whose Drafts folder it may write to."""
    return not obstacle(integration.inbox) and not integration.inbox_problem()


def add(message: OutboundMessage) -> None:
    """Record a draft that this transaction has stored, and queue the job that appends it."""
    draft = FolderDraft.objects.create(
        message=message, inbox=message.integration.inbox, version_id=message.internet_message_id
    )
    threads.remember_draft(message.internet_message_id, message)
    queue_job(draft, SAVE_JOB)


def withdraw(message: OutboundMessage) -> None:
    """Queue the removal of a draft that this transaction cancels."""
    queue_job(FolderDraft.objects.select_related("inbox", "message").get(message=message), REMOVE_JOB)


def queue_job(draft: FolderDraft, kind: str) -> None:
    if draft.inbox:
        jobs.queue(draft.inbox, kind, order_key=draft.message.uid, mail_uid=draft.message.uid)
