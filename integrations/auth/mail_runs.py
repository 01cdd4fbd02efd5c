"""Builds the confined run in which an agent answers one received mail. Listeners and claims share it."""

from dataclasses import dataclass
from uuid import UUID

from integrations.auth.credentials import CONFINED_SENDS
from integrations.lib import addresses
from integrations.models import Run


@dataclass(frozen=True)
class ReceivedMail:
    """The facts about a received mail that decide what its run may do."""

    uid: UUID
    thread_id: UUID
    sender: str
    reply_to: str
    sender_verified: bool
    # True if the sender is one of the inbox's relays, which pass on other people's mail.
    relayed: bool
    test: bool

    @property
    def passes_verified_only(self) -> bool:
        """A test message passes too, because its run can mail only the agent's owner."""
        return self.test or (self.sender_verified and not self.relayed)


def confined_run(mail: ReceivedMail, *, agent_id: int, context: str, trust_reply_to: bool = False) -> Run:
    """Build the unsaved run. The caller sets the key or the endpoint that issues it."""
    serves_reply_to = bool(mail.reply_to) and (mail.relayed or trust_reply_to)
    try:
        subscriber = addresses.parse(mail.reply_to if serves_reply_to else mail.sender)
    except addresses.BadAddress:
        subscriber = ""
    # DMARC vouches for From. It says nothing of an address that someone typed into a form, and a relay's
    # From is the same for all its writers.
    proven = mail.sender_verified and not mail.relayed and subscriber == mail.sender
    return Run(
        agent_id=agent_id,
        context=context,
        subscriber=subscriber,
        confined=True,
        owner_only=mail.test,
        max_sends=CONFINED_SENDS,
        message_uid=mail.uid,
        thread_id=mail.thread_id if proven else None,
    )
