"""Puts the received and the sent mail of a thread into the order in which it was written."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from email_tools import access
from email_tools.models import OutboundMessage
from inboxes import access as inbound_access
from inboxes.models import Message
from integrations.auth.credentials import Caller

# A thread is shown with at most this many of its latest received mails, and as many sent ones.
MAX_ENTRIES = 50

Mail = Message | OutboundMessage


def is_received(mail: Mail) -> bool:
    """Return whether the mail came from outside, and was sent neither by an agent nor from the mailbox."""
    return isinstance(mail, Message) and not mail.is_outbound


def stored_at(mail: Mail) -> datetime:
    return mail.received_at if isinstance(mail, Message) else mail.created_at


def date_of(mail: Mail) -> datetime:
    return mail.date if isinstance(mail, Message) else mail.sent_at or mail.scheduled_at or mail.created_at


def arrival(mail: Mail) -> tuple[datetime, bool, int]:
    """Return a key that sorts mail by when it arrived or was accepted."""
    return stored_at(mail), isinstance(mail, OutboundMessage), mail.pk


def in_order(thread: Iterable[Mail]) -> list[Mail]:
    """Sort mail by when it arrived or was accepted, but put an answer after the mail that it answers."""
    arrived = sorted(thread, key=arrival)
    to_come = {mail.internet_message_id for mail in arrived}
    # Answers that arrived early, by the Message-ID of the mail that they wait for.
    early: dict[str, list[Mail]] = defaultdict(list)
    ordered = []
    for mail in arrived:
        parents = [name for name in mail.references if name in to_come and name != mail.internet_message_id]
        if parents:
            early[parents[-1]].append(mail)
            continue
        ready = [mail]
        while ready:
            ordered.append(placed := ready.pop())
            to_come.discard(placed.internet_message_id)
            ready += reversed(early.pop(placed.internet_message_id, []))
    # What is left refers to itself in a circle.
    left = {mail for answers in early.values() for mail in answers}
    return ordered + [mail for mail in arrived if mail in left]


def readable_thread(caller: Caller, message: Message) -> list[Mail]:
    """Return the mail of this message's thread that the caller may read, oldest first."""
    readable = inbound_access.thread_mail(caller).order_by("-received_at")
    received = readable.filter(inbox_id=message.inbox_id, thread_id=message.thread_id)
    sent = access.in_thread(caller, message, MAX_ENTRIES)
    shown = {mail.uid for mail in sent}
    # A copy of our own mail stands in for it only where the caller cannot see the original.
    others = [mail for mail in received[:MAX_ENTRIES] if mail.copy_of not in shown]
    # The message itself is always included, even if it is a copy or older than the latest MAX_ENTRIES.
    return in_order({message, *others, *sent})
