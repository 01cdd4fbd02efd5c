"""Cancelling an accepted mail, and sending a failed or unknown one again."""

from email_tools.drafts import placement
from email_tools.models import WAITING_STATUSES, OutboundMessage, Status
from email_tools.outbox.claim import rejection_reason
from email_tools.outbox.enqueue import enqueue
from email_tools.outbox.render import attachments_of, build_email
from email_tools.outbox.status_updates import status_transaction
from email_tools.policy import answer_once, recipients
from email_tools.policy.grants import active_grants
from integrations.lib.errors import Refusal, UserFacingError
from integrations.providers import PROVIDERS, OverLimit

_COPIED_FIELDS = (
    *("agent", "tool", "context", "subscriber", "confined", "owner_only", "notice", "outside"),
    *("thread_id", "inbox_id", "is_reply", "covers_up_to", "follows_pk", "read_scope", "answer_once"),
    *("to", "more_to", "cc", "bcc", "reply_to", "subject", "headers", "references"),
    *("file_bytes", "text", "html", "guard", "reply_all"),
)


def cancellable(message: OutboundMessage) -> bool:
    # A mail that is queued again after an uncertain attempt may already be with the provider.
    return message.status in WAITING_STATUSES and message.uncertain_since is None


def require_cancellable(message: OutboundMessage) -> None:
    """Raise Refusal if it is too late to cancel. Cancelling a cancelled mail is allowed."""
    if message.status != Status.CANCELLED and not cancellable(message):
        state = "may already have left" if message.status in WAITING_STATUSES else f"is {message.status}"
        raise Refusal(
            "not_cancellable",
            f"This mail {state}, and cannot be cancelled.",
            hint="Use check_email_status to see what became of it.",
            status=message.status,
        )


def cancel(message: OutboundMessage, *, actor: str = "") -> None:
    """Cancel a mail that is still waiting. `actor` is the admin user, or empty if the agent cancels."""
    with status_transaction() as updates:
        for current in updates.lock(OutboundMessage.objects.filter(pk=message.pk)):
            require_cancellable(current)
            if current.status != Status.CANCELLED:
                reason = "Cancelled in the admin." if actor else "Cancelled by the agent."
                updates.end(current, Status.CANCELLED, reason, actor=actor)
                if current.is_folder_draft:
                    placement.withdraw(current)


def why_not_sendable(message: OutboundMessage) -> str:
    """Return why a worker would not send this mail if it were due now, or "" if it would.

    Ask before telling a person that a mail is on its way. The worker still checks again.
    """
    if answer_once.can_be_outdated(message) and (conflict := answer_once.find_conflict(message)):
        return conflict.reason
    suppressions = recipients.suppressed(message.recipients)
    rejection = rejection_reason(message, suppressions, active_grants([message.agent_id]))
    return rejection.reason if rejection else ""


def send_again(message: OutboundMessage, *, actor: str) -> OutboundMessage:
    """Queue a copy of a failed or unknown mail, at most once, and return it.

    Only a person may decide this, because an unknown mail may have been delivered. Their decision also counts
    as the copy's approval.
    """
    with status_transaction() as updates:
        [old] = updates.lock(OutboundMessage.objects.filter(pk=message.pk))
        if old.is_folder_draft:
            raise UserFacingError("Only a person can send this draft, from the mailbox's Drafts folder.")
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
            from_address=old.agent.sends_from,
            status=Status.QUEUED,
            decided_by=actor,
            **{name: getattr(old, name) for name in _COPIED_FIELDS},
        )
        if reason := why_not_sendable(new):
            raise UserFacingError(f"Not sent again. {reason}")
        files = attachments_of(old)
        try:
            # The agent may have moved to a provider with lower limits.
            PROVIDERS[integration.provider].check_limits(build_email(new, [given.file for given in files]))
        except OverLimit as error:
            raise UserFacingError(f"Not sent again. {error}") from None
        enqueue(new, files, actor=actor)
    return new
