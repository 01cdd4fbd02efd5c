"""The provider class, and the steps that a worker's attempt and an admin's test mail have in common."""

from email.utils import parseaddr

from django.conf import settings

from inboxes import smtp
from inboxes.models import Inbox
from inboxes.sync import logins
from integrations.lib.errors import UserFacingError
from integrations.models import Integration
from integrations.providers import Deferred, Outcome, OutgoingEmail, Provider, ProviderError, rfc5322

# Microsoft allows three, which leaves one for a person's mail program or an admin's test.
MAX_CONNECTIONS = 2
_SLOW_UPLOAD_BYTES_PER_SECOND = 250_000


class Mailbox(Provider[Inbox]):
    name = "The mailbox's SMTP server"
    concurrency = MAX_CONNECTIONS
    marks_hand_over = True
    can_look_up = False

    def load_account(self, integration: Integration) -> Inbox:
        load_inbox(integration)
        if (problem := integration.sending_problem()) or integration.inbox is None:
            raise ProviderError(problem)
        return integration.inbox

    def check_limits(self, email: OutgoingEmail) -> None:
        """A server names its limits only once we are connected."""

    def send(self, account: Inbox, email: OutgoingEmail) -> Outcome:
        """Send over a connection of its own. Workers use `attempts.attempt` instead."""
        envelope = envelope_of(email)
        try:
            connection = smtp.log_in(logins.smtp_login_for(account), settings.MAILWARD_PROVIDER_TIMEOUT)
        except UserFacingError as error:
            return Deferred(str(error))
        try:
            return smtp.submit(connection, envelope, seconds_for(envelope))
        finally:
            connection.log_out()

    def check_key(self, account: Inbox) -> str:
        try:
            logins.check_smtp(account, {})
        except UserFacingError as error:
            raise ProviderError(str(error)) from None
        return f"{account.smtp_host} accepted the login of {account.username}. No mail was sent."


def load_inbox(integration: Integration) -> None:
    """Load the inbox and its password in one query, so that a new password never goes to an old host."""
    rows = Inbox.objects.select_related("password", "owner")
    integration.inbox = rows.filter(pk=integration.inbox_id or 0).first()


def envelope_of(email: OutgoingEmail) -> smtp.Envelope:
    return smtp.Envelope(
        sender=parseaddr(email.from_address)[1],
        recipients=list(dict.fromkeys([*email.to, *email.cc, *email.bcc])),
        message_id=email.headers["Message-ID"],
        raw=rfc5322.render(email),
    )


def seconds_for(envelope: smtp.Envelope) -> float:
    """Return how long each half of a submission may take: more for a large mail, but less than a lease."""
    upload = len(envelope.raw) / _SLOW_UPLOAD_BYTES_PER_SECOND
    return float(min(settings.MAILWARD_PROVIDER_TIMEOUT + upload, settings.MAILWARD_LEASE_SECONDS * 0.9))
