"""Sends an admin's test mail. It bypasses the queue, so that the provider's answer can be shown at once."""

from django.utils import timezone

from activity.log import record
from email_tools.models import OutboundMessage
from email_tools.outbox import sandbox
from email_tools.outbox.render import build_email
from email_tools.policy import recipients
from integrations.lib import addresses
from integrations.lib.errors import UserFacingError
from integrations.models import Integration
from integrations.providers import PROVIDERS, Accepted
from integrations.providers.accounts import account_of


def send_test_mail(integration: Integration, to: str, *, actor: str) -> str:
    """Try once to send a test mail. Return a sentence for the admin, or raise UserFacingError."""
    try:
        to = addresses.parse(to)
    except addresses.BadAddress as error:
        raise UserFacingError(f"Give an address for the test mail. {error}") from None
    message = OutboundMessage(
        integration=integration,
        from_address=integration.from_address,
        to=to,
        subject="Test mail from Mailward",
        text=f"{actor} sent this to try the integration {integration.name}. It works.",
        created_at=timezone.now(),
    )
    if not integration.active:
        raise UserFacingError("This integration is switched off.")
    if not recipients.account_allows(integration, to):
        raise UserFacingError(f"{to} is not on this integration's allowlist.")
    if recipients.suppressed([to]):
        raise UserFacingError(f"Mail to {to} is suppressed after a hard bounce or a complaint.")
    provider, email = PROVIDERS[integration.provider], build_email(message, [])
    outcome = provider.send(account_of(integration), email)
    if not isinstance(outcome, Accepted):
        raise UserFacingError(outcome.reason)
    data = {
        "message_id": email.id,
        "from": message.sender,
        "to": to,
        "subject": message.subject,
        "test": True,
    }
    record("email.sent", actor=actor, data=data)
    if sandbox.in_use(integration):
        sandbox.hand_over(message, email)
        return f"The sandbox took the mail for {to}. It sends nothing out."
    return f"{provider.name} accepted the test mail for {to}."
