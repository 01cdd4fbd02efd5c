"""A provider for trying Mailward out. It accepts every mail and sends nothing.

email_tools.outbox.sandbox then delivers the mail to any of Mailward's own inboxes that it is addressed to.
"""

from integrations.models import Integration
from integrations.providers.base import Provider
from integrations.providers.types import Accepted, Outcome, OutgoingEmail


class Sandbox(Provider[None]):
    name = "The sandbox"
    idempotent = True

    def load_account(self, integration: Integration) -> None:
        """The sandbox has no settings or credentials."""

    def check_limits(self, email: OutgoingEmail) -> None:
        """The sandbox has no limits beyond Mailward's own."""

    def send(self, account: None, email: OutgoingEmail) -> Outcome:
        return Accepted(email.id)

    def check_key(self, account: None) -> str:
        return "The sandbox needs no key."
