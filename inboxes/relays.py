"""Relays: senders that pass on other people's mail, such as a Google Group or a contact form.

All of a relay's mail has the same From address, and names its writer in Reply-To. Anyone can type any address
into a form, so that address is never treated as verified. See docs/inboxes.md.
"""

from inboxes.models import Inbox, Message
from integrations.lib import addresses


def is_relay(inbox: Inbox, address: str) -> bool:
    """Return whether the inbox's `relays` setting names this address."""
    return bool(address) and addresses.matches(addresses.comparable(address), inbox.relays)


def is_relayed(message: Message) -> bool:
    """Return whether the mail is from one of the relays that its inbox has now."""
    return is_relay(message.inbox, message.sender)


def hides_writer(message: Message) -> bool:
    """Return whether a relay passed the mail on without naming its writer, who could then be anyone."""
    return addresses.comparable(message.reply_to) in ("", message.sender) and is_relayed(message)
