"""What has really become of an outgoing mail, where its status alone would mislead."""

from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from activity.models import Activity
from email_tools.drafts import notes
from email_tools.models import OutboundMessage, Status
from email_tools.outbox.status import ACCEPTED_STATUSES
from integrations.admin import markup

# How `OutboundMessage.account` begins for mail that went to the sandbox.
SANDBOX_ACCOUNT = "sandbox:"
# How many of the newest failures `with_dropped_recipients` looks through.
_MAX_FAILURES = 1000


def badges(mail: OutboundMessage) -> SafeString:
    """Return the mail's status, and a word for whatever that hides."""
    words = [mail.status]
    if mail.draft and mail.status == Status.PENDING_APPROVAL:
        words.append("draft")
    if mail.status == Status.QUEUED and mail.reason:
        words.append("retrying" if mail.attempts else "held_back")
    if dropped(mail):
        words.append("recipient_dropped")
    if _only_in_sandbox(mail):
        words.append("sandbox")
    return format_html_join(" ", "{}", ((markup.badge(word),) for word in words))


def problem(mail: OutboundMessage) -> str:
    """Return what the top of the page says about a mail that has not reached all its recipients."""
    sentences = [] if mail.status in (Status.SENT, Status.DELIVERED) else [mail.reason]
    if addresses := dropped(mail):
        sentences.append(f"It did not go to {', '.join(addresses)}. The timeline says why.")
    if _only_in_sandbox(mail):
        sentences.append("The sandbox took this mail, so it did not leave Mailward.")
    return " ".join(filter(None, [*sentences, notes.note(mail), notes.last_error(mail)]))


def dropped(mail: OutboundMessage) -> list[str]:
    """Return the recipients that the provider left out of a mail that it accepted."""
    if mail.status not in ACCEPTED_STATUSES:
        return []
    return [address for address, status in mail.outcomes.items() if status == Status.FAILED]


def with_dropped_recipients(mails: QuerySet[OutboundMessage], since: datetime) -> list[OutboundMessage]:
    """Return those of the mails that lost a recipient after `since`, newest first.

    No index on mail finds them, but each has an `email.failed` entry in the log.
    """
    failures = Activity.objects.filter(type="email.failed", at__gt=since).order_by("-at")
    newest = failures.values_list("mail_id", "data__recipient")[:_MAX_FAILURES]
    named = OutboundMessage.objects.filter(uid__in=[uid for uid, recipient in newest if recipient])
    # If it saw a member's filter beside the ids, SQLite might read all the mail of their agent.
    found = named.filter(Exists(mails.filter(pk=OuterRef("pk")))).defer("text", "html")
    return sorted(filter(dropped, found), key=lambda mail: -mail.pk)


def _only_in_sandbox(mail: OutboundMessage) -> bool:
    return mail.sent_at is not None and mail.account.startswith(SANDBOX_ACCOUNT)
