"""Puts a checked mail into the outbox."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from activity.log import record_all
from email_tools import tasks
from email_tools.models import OutboundFile, OutboundMessage, Status
from email_tools.outbox.attachments import Given
from email_tools.outbox.status_updates import entry_for
from integrations.queue.wakeups import wake

APPROVAL_TIME = timedelta(days=7)


def enqueue(message: OutboundMessage, files: Sequence[Given] = (), *, actor: str = "") -> None:
    """Call it in a transaction, with the mail's first status set."""
    now = message.created_at = timezone.now()
    message.first_status = message.status
    waits = message.status == Status.PENDING_APPROVAL
    message.due_at = now + APPROVAL_TIME if waits else message.scheduled_at or now
    message.awaits_files = any(file.path for file in files)
    message.save(force_insert=True)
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
    record_all([entry_for(message, "approval_requested" if waits else message.status, actor=actor)])
    if message.status == Status.QUEUED:
        wake_worker(message)


def wake_worker(message: OutboundMessage) -> None:
    """Start the next step for a mail that may leave: fetching its attachments, or sending it."""
    wake(tasks.fetch_attachments if message.awaits_files else tasks.send, message.integration_id)
