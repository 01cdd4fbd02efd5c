"""Describes one mail of a thread, in either direction, for read_thread and read_email."""

from typing import Literal

from email_tools.models import OutboundMessage
from email_tools.threads import conversation
from email_tools.threads.conversation import Mail
from email_tools.tools.results import HasFrom
from inboxes import mime
from inboxes.models import Message
from integrations.lib.times import iso


class ThreadEntry(HasFrom):
    id: str
    direction: Literal["inbound", "outbound"]
    by: Literal["agent", "person"] | None
    to: list[str]
    subject: str
    date: str
    new_text: str
    # Null unless it is an agent's mail.
    status: str | None


def new_text_of(mail: Mail) -> tuple[str, bool]:
    """Return the mail's new text, and whether that was truncated."""
    if isinstance(mail, OutboundMessage):
        return mime.new_text(mail.text, mail.subject)
    return mail.new_text, mail.truncated


def _written_by(mail: Mail) -> Literal["agent", "person"] | None:
    if isinstance(mail, OutboundMessage):
        return "agent"
    return "person" if mail.is_outbound else None


def thread_entry(mail: Mail, new_text: str) -> ThreadEntry:
    return {
        "id": str(mail.uid),
        "direction": "inbound" if conversation.is_received(mail) else "outbound",
        "by": _written_by(mail),
        "from": mail.from_address if isinstance(mail, Message) else mail.sender,
        "to": mail.to if isinstance(mail, Message) else mail.to_addresses,
        "subject": mail.subject,
        "date": iso(conversation.date_of(mail)),
        "new_text": new_text,
        "status": None if isinstance(mail, Message) else mail.status,
    }
