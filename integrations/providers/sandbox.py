"""Takes every mail and sends nothing out. email_tools.outbox.sandbox hands it to our own inboxes."""

from collections.abc import Mapping

from integrations.providers.base import Provider
from integrations.providers.types import Accepted, Account, Event, Outcome, OutgoingEmail


class Sandbox(Provider):
    name = "The sandbox"
    idempotent = True

    def check_limits(self, letter: OutgoingEmail) -> None:
        """It has none beyond Mailward's own."""

    def send(self, account: Account, letter: OutgoingEmail) -> Outcome:
        return Accepted(letter.id)

    def parse_events(self, account: Account, headers: Mapping[str, str], body: bytes) -> list[Event]:
        return []

    def check_key(self, account: Account) -> str:
        return "The sandbox needs no key."
