"""The interface between the outbox and a mail provider. It makes no assumption about the protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

from integrations.models import Integration
from integrations.providers.types import (
    Accepted,
    Event,
    MessageId,
    MessageIdUnavailable,
    NotKnownYet,
    Outcome,
    OutgoingEmail,
)

# The settings and credentials that a provider needs to connect. Each provider chooses its own type for them.
Account = TypeVar("Account")


class Provider(ABC, Generic[Account]):
    """A service that sends mail.

    One instance serves all accounts and threads, so it must keep no state. Only `load_account` may
    read the database.
    """

    # The name shown in error messages.
    name: str
    # True if sending the same mail again within 24 hours cannot produce a second copy. Only then does
    # the outbox retry a send whose outcome is uncertain.
    idempotent = False
    # True if it overwrites our Message-ID header. The outbox then calls `real_message_id`.
    replaces_message_id = False
    # True if its outcomes carry a RateLimit, which the outbox uses to pace the account.
    announces_rate_limit = False
    # True if the worker marks a mail as uncertain only at the moment when the provider could first take it.
    # A worker that dies before that has sent nothing.
    marks_hand_over = False
    # False if `look_up` can never find a mail.
    can_look_up = True
    # How many sends one worker may have in flight for one account.
    concurrency = 8

    @abstractmethod
    def load_account(self, integration: Integration) -> Account:
        """Read and decrypt what the other methods need from the integration."""

    @abstractmethod
    def check_limits(self, email: OutgoingEmail) -> None:
        """Raise OverLimit for a mail that the provider would refuse or silently drop."""

    @abstractmethod
    def send(self, account: Account, email: OutgoingEmail) -> Outcome:
        """Make one attempt to send. Report a failure as an outcome, not as an exception."""

    @abstractmethod
    def check_key(self, account: Account) -> str:
        """Test the credentials. Return a sentence for the admin if they work, or raise ProviderError."""

    def parse_events(self, account: Account, headers: Mapping[str, str], body: bytes) -> list[Event]:
        """Parse a delivery webhook, if the provider has them. Raise BadSignature or Malformed for a bad one.

        Event types that Mailward does not use give an empty list.
        """
        return []

    def look_up(self, account: Account, outbound_id: str) -> Accepted | NotKnownYet:
        """Ask whether the provider has the mail with this id of ours, after a send that was uncertain."""
        return NotKnownYet()

    def real_message_id(
        self, account: Account, provider_id: str
    ) -> MessageId | NotKnownYet | MessageIdUnavailable:
        """Ask which Message-ID the provider gave a sent mail, so that replies can be matched to it."""
        return MessageIdUnavailable()
