"""Works out whom a reply goes to. `email_tools.policy.recipients` then decides whether they may be mailed."""

import re
from typing import NamedTuple

from email_tools.models import OutboundMessage
from email_tools.threads.conversation import Mail
from inboxes import access, mime
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib import addresses
from integrations.lib.errors import invalid

# The most addresses in each of To, Cc and Bcc.
MAX_ADDRESSES = 50


class Addressees(NamedTuple):
    to: list[str]
    cc: list[str]


def of_answer(caller: Caller, original: Message) -> list[str]:
    """Return the To addresses of an answer: the original's Reply-To, or else its From."""
    if caller.confined and caller.subscriber:
        return [caller.subscriber]
    if original.reply_to:
        # The message's own field has only the first address.
        return usable(mime.reply_addresses(access.raw(original)), "id")
    if not original.from_address:
        raise invalid({"id": ["That mail has no sender's address, so it cannot be answered."]})
    return usable([original.from_address], "id")


def of_follow_up(caller: Caller, ours: Mail) -> Addressees:
    """Return the To and Cc addresses of an agent's mail, its copy, or a person's mail, without Bcc."""
    written_by_this_run = isinstance(ours, OutboundMessage) and caller.run and ours.run_id == caller.run.pk
    if caller.confined and caller.subscriber and not written_by_this_run:
        return Addressees([caller.subscriber], [])
    if isinstance(ours, OutboundMessage):
        return Addressees(ours.to_addresses, ours.cc)
    if not ours.to:
        raise invalid({"id": ["That mail names no recipient, so it cannot be followed up."]})
    return Addressees(usable(ours.to, "id"), usable(ours.cc, "id"))


def others(caller: Caller, original: Message) -> list[str]:
    """Return the original's To and Cc addresses, without our own and without the inbox's relays."""
    own = own_addresses(caller, original)
    named = [addresses.comparable(address) for address in [*original.to, *original.cc]]
    relays = original.inbox.relays
    kept = [one for one in named if not is_own(one, own) and not addresses.matches(one, relays)]
    return usable(kept, "all")


def own_addresses(caller: Caller, original: Message) -> set[str]:
    """Return the addresses of the agent's inboxes, and the From of each agent that reads the original."""
    found = {name for row in access.inboxes(caller).values_list("address", "username") for name in row}
    for senders in original.inbox.agents.values_list("from_address", "integration__from_address"):
        found.update(addresses.parse(one) for one in senders if one)
    return {addresses.comparable(address) for address in found if "@" in address}


def is_own(address: str, own: set[str]) -> bool:
    """Return whether the address is one of `own`, with or without a tag, as in support+123@example.com."""
    return address in own or re.sub(r"\+[^@]*@", "@", address) in own


def usable(found: list[str], argument: str) -> list[str]:
    """Normalise addresses from received mail. If one cannot be mailed, refuse the call's `argument`."""
    found = list(dict.fromkeys(found))
    if len(found) > MAX_ADDRESSES:
        raise invalid({argument: [f"That mail names more than {MAX_ADDRESSES} addresses to reply to."]})
    try:
        return list(dict.fromkeys(addresses.parse(address) for address in found))
    except addresses.BadAddress as error:
        raise invalid({argument: [f"That mail names an address that cannot be mailed: {error}"]}) from None
