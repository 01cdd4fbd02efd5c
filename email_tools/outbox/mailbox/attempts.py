"""A worker's attempt to send one mail by SMTP.

An HTTP request can take effect as soon as it starts, but a submission only with its final dot. The mail is
therefore marked as uncertain just before that dot, and is retried if its worker dies any earlier.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import pacing
from email_tools.outbox.claim import has_mail_due
from email_tools.outbox.mailbox import pool
from email_tools.outbox.mailbox.provider import envelope_of, load_inbox, seconds_for
from inboxes import imap, smtp
from inboxes.models import Inbox
from inboxes.sync import access_tokens, logins
from integrations.lib.db import release
from integrations.models import Integration
from integrations.providers import Deferred, Outcome, OutgoingEmail
from integrations.vault import VaultLocked


def in_use(integration: Integration) -> bool:
    return integration.provider == Integration.Provider.MAILBOX


def must_wait(integration: Integration) -> bool:
    """Load the integration's inbox, and return whether mail is due while another worker has its account."""
    load_inbox(integration)
    if integration.inbox is None or integration.sending_problem():
        return False  # The claim fails such mail, with the reason.
    return has_mail_due(integration, by=timezone.now()) and pool.acquire(integration.inbox) is None


def attempt(message: OutboundMessage, email: OutgoingEmail) -> Outcome:
    """Send a leased mail. Unlike other work in a dispatcher's pool thread, this uses the database."""
    outcome = _attempt(message, email)
    if isinstance(outcome, Deferred) and outcome.login_refused:
        # The integration pauses for this long. Otherwise a backlog would try a wrong password every few
        # seconds all day, and the host would lock out the people who use the mailbox too.
        pause = pacing.DEFAULT_PAUSE_SECONDS << min(message.attempts - 1, 10)
        return replace(outcome, retry_after=min(pause, pacing.LONGEST_PAUSE_SECONDS))
    return outcome


def _attempt(message: OutboundMessage, email: OutgoingEmail) -> Outcome:
    inbox = message.integration.inbox
    assert inbox is not None  # The claim has checked it.
    try:
        outcome = _submit(inbox, logins.smtp_login_for(inbox), message, envelope_of(email))
        if isinstance(outcome, Deferred) and outcome.login_refused and inbox.uses_oauth:
            access_tokens.forget(inbox)
        return outcome
    # The rest are the ways in which there is no secret to log in with.
    except imap.Throttled as error:
        return Deferred(str(error), retry_after=error.retry_after or None, throttled=True)
    except imap.MailboxError as error:
        return Deferred(str(error), login_refused=error.refused)
    except VaultLocked as error:
        return Deferred(str(error))
    finally:
        connection.close()


def _submit(inbox: Inbox, login: smtp.Login, message: OutboundMessage, envelope: smtp.Envelope) -> Outcome:
    connections = pool.acquire(inbox)
    if connections is None:
        return Deferred("Another worker is using the account's SMTP connections.")
    release()
    try:
        with connections.connect(login) as lent:
            return smtp.submit(lent, envelope, seconds_for(envelope), partial(_mark_uncertain, message))
    except smtp.SmtpError as error:
        return Deferred(str(error), login_refused=error.refused)


def _mark_uncertain(message: OutboundMessage, refused: Collection[str]) -> None:
    """Commit that the mail may be sent from now on, and extend its lease for the wait for the reply."""
    now = timezone.now()
    held = OutboundMessage.objects.filter(pk=message.pk, lease=message.lease, status=Status.SENDING)
    try:
        marked = held.update(
            uncertain_since=now,
            due_at=now + timedelta(seconds=settings.MAILWARD_LEASE_SECONDS),
            # If the reply is lost and the mail turns up later, these have still not got it.
            outcomes=dict.fromkeys(refused, Status.FAILED),
        )
    except Error:
        raise smtp.NotSent("The database did not answer, so the mail was held back.") from None
    release()
    if not marked:
        raise smtp.NotSent("Another worker has taken the mail over.")
