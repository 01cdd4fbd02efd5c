"""The periodic sweep. It starts scheduled mail and retries, and makes up for any wake-up that was lost."""

from email_tools import tasks
from email_tools.models import OutboundMessage, Status
from email_tools.outbox.claim import OUTGOING_STATUSES
from email_tools.outbox.status_updates import status_transaction
from integrations.queue import leases
from integrations.queue.wakeups import wake


def sweep() -> None:
    """Wake the right task for each integration that has mail due, and cancel expired approval requests."""
    due = leases.due(OutboundMessage.objects.all())
    kinds = due.values_list("integration_id", "status", "awaits_files").distinct()
    for integration_id, status, awaits_files in kinds:
        if status == Status.PENDING_APPROVAL:
            with status_transaction() as updates:
                for message in updates.lock(due.filter(integration_id=integration_id, status=status)):
                    updates.end(message, Status.CANCELLED, "Nobody approved it within 7 days.")
        elif awaits_files:
            wake(tasks.fetch_attachments, integration_id)
        else:
            wake(tasks.send if status in OUTGOING_STATUSES else tasks.reconcile, integration_id)
