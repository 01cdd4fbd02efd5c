"""Mail that waits for a person."""

from django.conf import settings
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox.enqueue import enqueue, wake_worker
from email_tools.outbox.status_updates import StatusUpdates, writing
from integrations.lib.errors import UserFacingError


def tell_owner(message: OutboundMessage) -> None:
    # A hijacked agent may have written the mail, so none of its words go out under our name.
    link = f"{settings.MAILWARD_PUBLIC_URL}/admin/email_tools/outboundmessage/{message.pk}/change/"
    text = (
        f"The agent {message.agent.name} wants to send a mail to {', '.join(message.recipients)}.\n\n"
        f"Read it, and approve or reject it:\n{link}\n\n"
        f"If nobody decides within 7 days, it is cancelled.\nMail id: {message.uid}\n"
    )
    enqueue(
        OutboundMessage(
            agent=message.agent,
            integration=message.integration,
            context=message.context,
            notice=True,
            status=Status.QUEUED,
            from_address=message.from_address,
            to=message.agent.owner_email,
            subject=f"Approval needed: a mail from {' '.join(message.agent.name.split())}",
            text=text,
        )
    )


def _undecided(journal: StatusUpdates, message: OutboundMessage, actor: str) -> OutboundMessage:
    # The agent may cancel, or a colleague decide, while a reviewer has the page open.
    [current] = journal.lock(OutboundMessage.objects.filter(pk=message.pk))
    if current.status != Status.PENDING_APPROVAL:
        raise UserFacingError(f"This mail no longer waits for approval: it is {current.status}.")
    journal.change(current, decided_by=actor)
    return current


def approve(message: OutboundMessage, *, actor: str) -> None:
    with writing() as journal:
        current, now = _undecided(journal, message, actor), timezone.now()
        leave_at = max(current.scheduled_at or now, now)
        status = Status.SCHEDULED if leave_at > now else Status.QUEUED
        # Attachment URLs are fetched at once, so that scheduled mail is ready when its time comes.
        journal.change(current, status=status, due_at=now if current.awaits_files else leave_at)
        journal.event(current, status, "Approved by a person.")
        journal.log(current, "approved", actor=actor)
        wake_worker(current)


def reject(message: OutboundMessage, *, actor: str) -> None:
    with writing() as journal:
        current, reason = _undecided(journal, message, actor), "Rejected by a person."
        journal.change(current, status=Status.CANCELLED, reason=reason, due_at=None)
        journal.event(current, Status.CANCELLED, reason)
        journal.log(current, "rejected", actor=actor)
