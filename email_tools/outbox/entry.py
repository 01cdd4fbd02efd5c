"""Puts a checked mail into the outbox."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from activity.log import record_all
from email_tools.models import OutboundFile, OutboundMessage, Status
from email_tools.outbox.journal import entry_for
from integrations.providers import File
from integrations.wakeups import wake

APPROVAL_TIME = timedelta(days=7)


def enter(message: OutboundMessage, files: Sequence[File] = (), *, actor: str = "") -> None:
    """Call it in a transaction, with the mail's first status set."""
    now = message.created_at = timezone.now()
    message.first_status = message.status
    waits = message.status == Status.PENDING_APPROVAL
    message.due_at = now + APPROVAL_TIME if waits else message.scheduled_at or now
    message.save(force_insert=True)
    for file in files:
        OutboundFile.objects.create(
            message=message,
            filename=file.filename,
            content_type=file.content_type,
            content_id=file.content_id,
            size=len(file.content),
            content=file.content,
        )
    record_all([entry_for(message, "approval_requested" if waits else message.status, actor=actor)])
    if message.status == Status.QUEUED:
        wake("email_tools.send", message.integration_id)
