"""Beat's sweep: wakes a lane for whatever is due, so that no lost task loses a mail."""

from email_tools import tasks
from email_tools.models import OutboundMessage, Status
from email_tools.outbox.claim import ON_ITS_WAY
from email_tools.outbox.status_updates import writing
from integrations.queue import leases
from integrations.queue.wakeups import wake


def sweep() -> None:
    due = leases.due(OutboundMessage.objects.all())
    kinds = due.values_list("integration_id", "status", "awaits_files").distinct()
    for integration_id, status, awaits_files in kinds:
        if status == Status.PENDING_APPROVAL:
            with writing() as journal:
                for message in journal.lock(due.filter(integration_id=integration_id, status=status)):
                    journal.end(message, Status.CANCELLED, "Nobody approved it within 7 days.")
        elif awaits_files:
            wake(tasks.fetch_attachments, integration_id)
        else:
            wake(tasks.send if status in ON_ITS_WAY else tasks.reconcile, integration_id)
