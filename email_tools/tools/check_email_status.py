"""The check_email_status tool, which tells what became of a sent mail."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from email_tools import access
from email_tools.drafts import notes
from email_tools.models import OutboundMessage, Status
from email_tools.outbox import tracking
from email_tools.threads import thread_access
from email_tools.tools.arguments.base import Arguments, identifier
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.registry import register
from email_tools.tools.results import Result
from integrations.auth.credentials import Caller
from integrations.lib.times import iso


class CheckEmailStatusArguments(Arguments):
    message_id = identifier("The id of a mail that you sent.")


class RecipientStatus(TypedDict):
    address: str
    status: str


class TimelineEvent(TypedDict):
    type: str
    at: str
    recipient: str | None
    detail: str


class MailStatus(Result):
    message_id: str
    status: str
    to: str
    subject: str
    scheduled_at: str | None
    recipients: list[RecipientStatus]
    events: list[TimelineEvent]
    draft: NotRequired[bool]
    note: NotRequired[str]
    sent_as: NotRequired[str]


@register
class CheckEmailStatus(Tool):
    name = "check_email_status"
    title = "Check a sent email"
    description = (
        "See what became of a mail that you sent: its status, each recipient's, and a timeline. "
        "If the status is unknown it may have been delivered, so do not send it again."
    )
    position = 20
    arguments = CheckEmailStatusArguments
    requires = Requirement.INTEGRATION
    read_only = True
    idempotent = True

    def run(self, caller: Caller, arguments: dict[str, Any]) -> MailStatus:
        message = access.own_message(caller, arguments["message_id"])
        hidden = _hidden_recipients(caller, message)
        result: MailStatus = {
            "ok": True,
            "message_id": str(message.uid),
            "status": message.status,
            "to": message.to_header,
            "subject": message.subject,
            "scheduled_at": iso(message.scheduled_at) if message.scheduled_at else None,
            "recipients": [
                {"address": address, "status": status}
                for address, status in tracking.recipient_statuses(message).items()
                if address not in hidden
            ],
            "events": [
                {
                    "type": event.type,
                    "at": iso(event.at),
                    "recipient": event.recipient or None,
                    "detail": event.detail,
                }
                for event in tracking.timeline(message)
                if event.recipient not in hidden
            ],
        }
        if message.draft and message.status in (Status.DRAFT, Status.PENDING_APPROVAL):
            result["draft"] = True
        if note := notes.note(message):
            result["note"] = note
        if message.sent_as and thread_access.find_mail(caller, str(message.sent_as)):
            result["sent_as"] = str(message.sent_as)
        return result


def _hidden_recipients(caller: Caller, message: OutboundMessage) -> set[str]:
    """A token with a subscriber sees the Bcc recipients only of mail that its own run sent."""
    if caller.subscriber and message.run != caller.run:
        return set(message.bcc) - {*message.to_addresses, *message.cc}
    return set()
