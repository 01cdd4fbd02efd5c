"""Lets a confined token answer everyone on a mail, which is safe only with the guard on."""

from inboxes import relays
from inboxes.models import Message
from integrations.auth.credentials import Caller

MAX_OTHERS = 10


def reachable(caller: Caller, original: Message, others: list[str]) -> list[str] | None:
    """Return the others on a mail if this confined caller may copy them. The allowlists still apply.

    With a forged sender, anyone could have the agent write to ten people of their choice.
    """
    if not (caller.confined and caller.agent.is_guarded) or not 0 < len(others) <= MAX_OTHERS:
        return None
    if not original.sender_verified or relays.is_relayed(original):
        return None
    return others
