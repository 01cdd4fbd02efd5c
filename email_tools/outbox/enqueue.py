"""Saves a mail that has passed its checks, and wakes a worker for it."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from activity.log import record_all
from email_tools import sent_index, tasks
from email_tools.drafts import placement
from email_tools.models import OutboundFile, OutboundMessage, Status
from email_tools.outbox.attachments import Given
from email_tools.outbox.status_updates import activity_entry
from email_tools.policy.guard.verdict import violations_of
from email_tools.threads import thread_state
from integrations.lib import plain_sql
from integrations.queue.wakeups import wake

APPROVAL_TIMEOUT = timedelta(days=7)


def enqueue(message: OutboundMessage, files: Sequence[Given] = (), *, actor: str = "") -> None:
    """Save the mail with its files and log entry. Call it in a transaction, with `message.status` set."""
    now = message.created_at = timezone.now()
    message.first_status = message.status
    needs_approval = message.status == Status.PENDING_APPROVAL
    if needs_approval:
        message.due_at = now + APPROVAL_TIMEOUT
    elif message.is_folder_draft:
        message.due_at = None  # No worker ever has anything to do with it.
    else:
        message.due_at = message.scheduled_at or now
    message.awaits_files = any(file.path for file in files)
    plain_sql.insert([message])
    for file in files:
        OutboundFile.objects.create(
            message=message,
            filename=file.filename,
            content_type=file.content_type,
            content_id=file.content_id,
            size=len(file.content),
            content=file.content,
            pending_url=file.path or None,
        )
    sent_index.add(message, [file.filename for file in files])
    thread_state.add_sent(message)
    events = ["drafted"] if message.draft else []
    if message.is_folder_draft:
        placement.add(message)
    else:
        events.append("approval_requested" if needs_approval else message.status)
    # Only the names of the rules: a URL is part of the mail's text, which the log never holds.
    broken = ", ".join(rule for rule, found in (violations_of(message) or {}).items() if found)
    record_all([activity_entry(message, event, actor=actor, guard=broken) for event in events])
    if message.status == Status.QUEUED:
        wake_worker(message)


def wake_worker(message: OutboundMessage) -> None:
    """Wake the task for the mail's next step, which is to fetch its attachments or to send it."""
    wake(tasks.fetch_attachments if message.awaits_files else tasks.send, message.integration_id)
