"""What an agent or a person can do about a mail after it was accepted: cancel it, or send it again."""

from email_tools.models import OutboundMessage, Status
from email_tools.outbox.claim import agents_that_may_send, rejection_reason
from email_tools.outbox.enqueue import enqueue
from email_tools.outbox.render import attachments_of
from email_tools.outbox.status_updates import writing
from email_tools.policy import recipients
from integrations.lib.errors import Refusal, UserFacingError

_WAITING = (Status.PENDING_APPROVAL, Status.SCHEDULED, Status.QUEUED)
_KEPT_WHEN_SENT_AGAIN = (
    *("agent", "context", "subscriber", "confined", "owner_only", "notice", "outside"),
    *("thread_id", "inbox_id", "is_reply"),
    *("to", "cc", "bcc", "reply_to", "subject", "headers", "references"),
    *("file_bytes", "text", "html"),
)


def cancellable(message: OutboundMessage) -> bool:
    # A mail that waits for a retry may already be with the provider.
    return message.status in _WAITING and message.uncertain_since is None


def require_cancellable(message: OutboundMessage) -> None:
    if message.status != Status.CANCELLED and not cancellable(message):
        state = "may already have left" if message.status in _WAITING else f"is {message.status}"
        raise Refusal(
            "not_cancellable",
            f"This mail {state}, and cannot be cancelled.",
            hint="Use check_email_status to see what became of it.",
            status=message.status,
        )


def cancel(message: OutboundMessage, *, actor: str = "") -> None:
    with writing() as journal:
        for current in journal.lock(OutboundMessage.objects.filter(pk=message.pk)):
            require_cancellable(current)
            if current.status != Status.CANCELLED:
                reason = "Cancelled in the admin." if actor else "Cancelled by the agent."
                journal.end(current, Status.CANCELLED, reason, actor=actor)


def send_again(message: OutboundMessage, *, actor: str) -> OutboundMessage:
    """A person's decision: queue a failed or unknown mail as a new one."""
    with writing() as journal:
        [old] = journal.lock(OutboundMessage.objects.filter(pk=message.pk))
        if old.status not in (Status.FAILED, Status.UNKNOWN):
            raise UserFacingError(
                f"This mail is {old.status}. Only failed or unknown mail can be sent again."
            )
        if OutboundMessage.objects.filter(repeats=old).exists():
            raise UserFacingError("This mail has already been sent again.")
        if (integration := old.agent.integration) is None:
            raise UserFacingError("The agent has no integration to send through.")
        new = OutboundMessage(
            repeats=old,
            integration=integration,
            from_address=integration.from_address,
            status=Status.QUEUED,
            decided_by=actor,
            **{name: getattr(old, name) for name in _KEPT_WHEN_SENT_AGAIN},
        )
        may_send = new.agent_id in agents_that_may_send([new.agent_id])
        if reason := rejection_reason(new, recipients.suppressed(new.recipients), may_send=may_send):
            raise UserFacingError(reason)
        enqueue(new, attachments_of(old), actor=actor)
    return new
