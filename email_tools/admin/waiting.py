"""What an approver needs to know besides the mail itself: why it waits, and what it answers."""

from typing import Any

from django.db.models.functions import Substr
from django.http import HttpRequest

from email_tools.admin.scope import visible_sent_mail
from email_tools.models import OutboundMessage
from email_tools.policy import approvals
from email_tools.policy.guard.verdict import violations_of
from inboxes.admin.scope import visible_received_mail
from inboxes.models import Content, Message
from integrations.admin import markup
from integrations.models import Approval

_SHOWN_CHARACTERS = 5_000
_MAX_NEWER_MAILS = 3


def reasons(message: OutboundMessage) -> list[str]:
    """Return why a mail waits for approval, in sentences."""
    agent, found = message.agent, []
    if violations_of(message):
        found.append("The guard held it.")
    if message.outside:
        found.append(f"Not on the allowlist of {agent.name}: {', '.join(message.outside)}.")
    if message.draft and agent.approval == Approval.DRAFT:
        found.append(f"{agent.name} may only write drafts.")
    elif message.draft:
        found.append(f"{agent.name} wrote it as a draft, for a person to send.")
    if agent.approval == Approval.HUMAN:
        found.append(f"Every mail from {agent.name} needs approval.")
    return found or [f"{agent.name} needed approval for it under the settings that it had then."]


def answered_mail(request: HttpRequest, reply: OutboundMessage) -> dict[str, Any] | None:
    """Return the mail that a reply answers or follows up, or None if it is gone or hidden from the user."""
    if reply.follows_pk:
        ours = visible_sent_mail(request).filter(pk=reply.follows_pk).first()
        return _excerpt(ours, ours.from_address, ours.created_at, ours.text) if ours else None
    theirs = (
        visible_received_mail(request).filter(pk=reply.covers_up_to or 0, thread_id=reply.thread_id).first()
    )
    return _received_excerpt(theirs) if theirs else None


def newer_mail(request: HttpRequest, reply: OutboundMessage) -> list[dict[str, Any]]:
    """Return the latest of the mail that has arrived in the reply's thread since the mail that it answers."""
    changes = approvals.thread_changes(reply)
    if changes is None:
        return []
    mail = visible_received_mail(request).filter(thread_id=reply.thread_id, uid__in=changes.received)
    latest = list(mail.order_by("-received_at", "-pk")[:_MAX_NEWER_MAILS])
    return [_received_excerpt(one) for one in reversed(latest)]


def _received_excerpt(mail: Message) -> dict[str, Any]:
    text = Content.objects.values_list(Substr("text", 1, _SHOWN_CHARACTERS + 1), flat=True).get(pk=mail.pk)
    sender = f"{mail.from_name} <{mail.from_address}>" if mail.from_name else mail.from_address
    return _excerpt(mail, sender, mail.received_at, text) | {"verified": mail.sender_verified}


def _excerpt(mail: Message | OutboundMessage, sender: str, at: object, text: str) -> dict[str, Any]:
    return {
        "url": markup.page_of(mail),
        "subject": str(mail),
        "sender": sender,
        "at": at,
        "text": text[:_SHOWN_CHARACTERS],
        "text_cut": len(text) > _SHOWN_CHARACTERS,
    }
