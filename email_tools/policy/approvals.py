"""Approval of mail by a person: notifying the agent's owner, approving and rejecting."""

import copy
import hashlib
import json

from django.conf import settings
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox.changes import why_not_sendable
from email_tools.outbox.enqueue import enqueue, wake_worker
from email_tools.outbox.status_updates import StatusUpdates, status_transaction
from email_tools.policy import answer_once
from email_tools.policy.guard.verdict import violations_of
from email_tools.threads import thread_coverage
from inboxes import order
from integrations.lib.errors import UserFacingError

# How a decision was made, as the mail's timeline says it.
BY_PERSON, BY_API = "by a person", "through the management API"


def notify_owner(message: OutboundMessage) -> None:
    """Queue a system mail that tells the agent's owner that this mail needs approval."""
    # A hijacked agent may have written the mail, so the notification quotes no subject or body.
    link = f"{settings.MAILWARD_PUBLIC_URL}/admin/email_tools/outboundmessage/{message.pk}/change/"
    action, kind = ("has drafted", "draft") if message.draft else ("wants to send", "mail")
    # Nor, with the guard on, an address: a scanner of links might look up its domain.
    to = "" if message.guard else f" to {', '.join(message.recipients)}"
    held = "The guard has held it, because it could pass on mail or a credential.\n\n"
    text = (
        f"The agent {message.agent.name} {action} a mail{to}.\n\n{held if violations_of(message) else ''}"
        f"Read it, change it if you like, and approve or reject it:\n{link}\n\n"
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
            subject=f"Approval needed: a {kind} from {' '.join(message.agent.name.split())}",
            text=text,
        )
    )


def thread_changes(message: OutboundMessage) -> answer_once.Conflict | None:
    """Return the newer human mail and the other answers in a reply's thread, which its approver should know.

    A person is told of all newer mail, including any that the agent's token could not read.
    """
    if message.covers_up_to is None:
        return None
    human = thread_coverage.received_around(message).filter(
        thread_coverage.HUMAN, order.later_than(message.covers_up_to)
    )
    received = sorted(human.values_list("uid", flat=True))
    conflict = answer_once.find_conflict(message)
    sent = sorted(conflict.sent) if conflict else []

    reasons = []
    if received:
        reasons.append("Newer mail has arrived in this thread, which this mail does not answer.")
    if sent:
        reasons.append("Another answer has been written in this thread.")
    return answer_once.Conflict(" ".join(reasons), received, sent) if reasons else None


def content_version(message: OutboundMessage) -> str:
    """Return a hash of all that an edit can change."""
    return _digest([message.subject, message.text, message.html, message.to_header, message.cc, message.bcc])


def review_version(message: OutboundMessage) -> str:
    """Return a hash of what an approver decides on: the mail's content, and the changes in its thread."""
    changes = thread_changes(message)
    return _digest([content_version(message), changes and [changes.received, changes.sent]])


def _digest(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()


def require_pending(message: OutboundMessage) -> None:
    if message.status != Status.PENDING_APPROVAL:
        raise UserFacingError(f"This mail no longer waits for approval: it is {message.status}.")


def obstacle(message: OutboundMessage) -> str:
    """Return why a waiting mail would not be sent even if a person approved it now, or "" if it would."""
    approved = copy.copy(message)
    approved.decided_by = message.decided_by or "a person"
    return why_not_sendable(approved)


def _lock_for_decision(updates: StatusUpdates, message: OutboundMessage, actor: str) -> OutboundMessage:
    """Lock the mail and record who decides. Raise UserFacingError if it is no longer pending."""
    # The agent may cancel, or a colleague decide, while a reviewer has the page open.
    [current] = updates.lock(OutboundMessage.objects.filter(pk=message.pk))
    require_pending(current)
    updates.change(current, decided_by=actor)
    return current


def approve(message: OutboundMessage, *, actor: str, seen: str | None = None, how: str = BY_PERSON) -> None:
    """Release a pending mail, to be sent now or at its scheduled time.

    `seen` is the `review_version` that the person was shown. If that is outdated, nothing is approved.
    Neither is a mail that the rules now forbid. It keeps waiting, so that the cause can be put right.
    """
    with status_transaction() as updates:
        current, now = _lock_for_decision(updates, message, actor), timezone.now()
        if seen is not None and seen != review_version(current):
            raise UserFacingError(
                "Not approved: this mail or its thread changed after you opened the page. Read it again."
            )
        if reason := obstacle(current):
            raise UserFacingError(f"Not approved, because it could not be sent. {reason}")
        send_at = max(current.scheduled_at or now, now)
        status = Status.SCHEDULED if send_at > now else Status.QUEUED
        # Attachment URLs are fetched at once, so that scheduled mail is ready when its time comes.
        updates.change(current, status=status, due_at=now if current.awaits_files else send_at)
        updates.event(current, status, f"Approved {how}.")
        updates.log(current, "approved", actor=actor)
        wake_worker(current)


def reject(message: OutboundMessage, *, actor: str, how: str = BY_PERSON) -> None:
    """Cancel a pending mail."""
    with status_transaction() as updates:
        current, reason = _lock_for_decision(updates, message, actor), f"Rejected {how}."
        updates.change(current, status=Status.CANCELLED, reason=reason, due_at=None)
        updates.event(current, Status.CANCELLED, reason)
        updates.log(current, "rejected", actor=actor, detail=reason)
