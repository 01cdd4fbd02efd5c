"""A thread's mail in both directions, in the order in which it was written."""

from collections.abc import Iterable
from datetime import datetime

from email_tools import access
from email_tools.models import OutboundMessage
from email_tools.tools import results
from inboxes import access as inbound_access
from inboxes import mime
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.times import iso

# The latest this many in each direction.
MAX_ENTRIES = 50

Mail = Message | OutboundMessage


def _stored_at(mail: Mail) -> datetime:
    return mail.received_at if isinstance(mail, Message) else mail.created_at


def date_of(mail: Mail) -> datetime:
    return mail.date if isinstance(mail, Message) else mail.sent_at or mail.scheduled_at or mail.created_at


def oldest_first(thread: Iterable[Mail]) -> list[Mail]:
    """By date, but a sender's wrong clock puts no answer before what it answers."""
    by_id: dict[str, datetime] = {}
    dated = []
    for mail in sorted(thread, key=_stored_at):
        # A Date header has no fractions of a second.
        own = min(date_of(mail), _stored_at(mail)).replace(microsecond=0)
        moment = max([own, *(by_id[name] for name in mail.references if name in by_id)])
        by_id.setdefault(mail.internet_message_id, moment)
        dated.append((moment, mail))
    return [mail for _, mail in sorted(dated, key=lambda pair: pair[0])]


def thread_for(caller: Caller, message: Message) -> list[results.ThreadEntry]:
    readable = inbound_access.messages(caller).order_by("-received_at")
    received = readable.filter(inbox_id=message.inbox_id, thread_id=message.thread_id)
    sent = access.in_thread(caller, message, MAX_ENTRIES)
    return [_entry(mail) for mail in oldest_first([*{message, *received[:MAX_ENTRIES]}, *sent])]


def _entry(mail: Mail) -> results.ThreadEntry:
    return {
        "id": str(mail.uid),
        "direction": "inbound" if isinstance(mail, Message) else "outbound",
        "from": mail.from_address if isinstance(mail, Message) else mail.sender,
        "subject": mail.subject,
        "date": iso(date_of(mail)),
        "new_text": mail.new_text if isinstance(mail, Message) else mime.new_text(mail.text, mail.subject)[0],
    }
