"""The send worker: claims one integration's due mail, calls the provider and records the outcomes."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from email_tools import tasks
from email_tools.models import OutboundMessage, Status
from email_tools.outbox import pacing, retry, sandbox, status
from email_tools.outbox.claim import claim_due_mail, has_mail_due
from email_tools.outbox.mailbox import attempts as mailbox
from email_tools.outbox.render import build_email, files_of
from email_tools.outbox.status_updates import StatusUpdates, status_transaction
from inboxes import threads
from integrations.lib.http import MIB
from integrations.lib.plain_sql import Select, placeholders
from integrations.models import Integration
from integrations.providers import PROVIDERS, Accepted, Deferred, Outcome, OutgoingEmail, OverLimit, Refused
from integrations.providers.accounts import account_of
from integrations.queue.dispatcher import Claim, Dispatcher
from integrations.queue.wakeups import wake
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.outbox")

# To bound memory, no further send starts while the attachments in flight add up to this much.
FILE_BYTES_AT_ONCE = 16 * MIB
# The dispatcher waits out a pause up to this long itself. The periodic sweep would resume too late.
LONGEST_WAIT_SECONDS = 2
# How often to look whether another worker has let go of a mailbox's SMTP connections.
ACCOUNT_BUSY_SECONDS = 0.5

_INTEGRATIONS = Select(Integration, "api_key", "signing_secret")
_MAIL = Select(OutboundMessage, defer=["text", "html"])


@dataclass(frozen=True)
class Send:
    """One attempt to send: the leased row, and the mail as the provider gets it."""

    message: OutboundMessage
    email: OutgoingEmail

    @property
    def integration(self) -> Integration:
        return self.message.integration


class SendDispatcher(Dispatcher[Send, Outcome]):
    # The time on the monotonic clock before which no other worker is woken again.
    _next_wake_at = 0.0
    _last_account: tuple[str, Any] | None = None

    def claim(self, in_flight: Sequence[Send]) -> Claim[Send]:
        # A deleted integration is switched off, so that any mail that it still has fails.
        if not (found := _INTEGRATIONS.where("t.id = %s", self.key)):
            return Claim()
        [integration] = found
        slots = PROVIDERS[integration.provider].concurrency - len(in_flight)
        byte_budget = FILE_BYTES_AT_ONCE - sum(job.message.file_bytes for job in in_flight)
        if slots <= 0 or byte_budget <= 0:
            return Claim()
        if integration.paused_until and integration.paused_until > timezone.now():
            return self._wait_until(integration, integration.paused_until)
        if mailbox.in_use(integration) and mailbox.must_wait(integration):
            return self._wait_for_account()
        # Build the mails inside the transaction. A failure after the commit would leave them
        # `sending`, and later uncertain, although the provider was never called.
        with transaction.atomic():
            window = pacing.lock_window(integration)
            if window:
                if window.remaining == 0:
                    return self._wait_until(integration, window.resets_at)
                slots = min(slots, window.remaining)
            batch = claim_due_mail(integration, slots, byte_budget)
            if window:
                pacing.spend(window, len(batch.messages))
            jobs = [Send(message, build_email(message, files_of(message))) for message in batch.messages]
        return Claim(jobs, more_due=batch.found_due and not jobs)

    def _wait_for_account(self) -> Claim[Send]:
        """Claim nothing now, and pass the wake-up on until it reaches the worker that has the account."""
        # It may also come back to this worker, which must not answer it with another at once.
        if time.monotonic() >= self._next_wake_at:
            self._next_wake_at = time.monotonic() + ACCOUNT_BUSY_SECONDS
            wake(tasks.send, self.key)
        return Claim(retry_in=ACCOUNT_BUSY_SECONDS)

    def _wait_until(self, integration: Integration, resume_at: datetime) -> Claim[Send]:
        """Claim nothing now. If the pause is short and mail is waiting, claim again when it ends."""
        seconds = (resume_at - timezone.now()).total_seconds()
        if seconds <= LONGEST_WAIT_SECONDS and has_mail_due(integration, by=resume_at):
            return Claim(retry_in=max(seconds, 0))
        return Claim()

    def work(self, job: Send) -> Outcome:
        if mailbox.in_use(job.integration):
            return mailbox.attempt(job.message, job.email)
        try:
            account = self._account(job.integration)
        except VaultLocked as error:
            return Deferred(reason=str(error), retry_after=None, throttled=False)
        provider = PROVIDERS[job.integration.provider]
        try:
            # The provider may have changed since the mail passed this check, and some drop a mail that
            # breaks their limits without saying so.
            provider.check_limits(job.email)
        except OverLimit as error:
            return Refused(str(error))
        return provider.send(account, job.email)

    def _account(self, integration: Integration) -> Any:
        """Decrypt the credentials once for as long as they stay the same."""
        fingerprint, known = retry.account_fingerprint(integration), self._last_account
        if known is None or known[0] != fingerprint:
            known = self._last_account = (fingerprint, account_of(integration))
        return known[1]

    def record_results(self, done: Sequence[tuple[Send, Outcome]]) -> None:
        for job, outcome in done:
            if sandbox.in_use(job.integration) and isinstance(outcome, Accepted):
                sandbox.hand_over(job.message, job.email)
        with status_transaction() as updates:
            ids = [job.message.pk for job, _ in done]
            # In id order, as everywhere, to avoid deadlocks.
            locked = _MAIL.where(f"t.id IN ({placeholders(ids)}) ORDER BY t.id", *ids, lock="FOR UPDATE")
            current = {message.pk: message for message in locked}
            for job, outcome in done:
                if message := current.get(job.message.pk):
                    message.agent, message.integration = job.message.agent, job.integration
                    _record_outcome(updates, message, job, outcome)
        first_job, _ = done[0]
        pacing.record_outcomes(first_job.integration, [outcome for _, outcome in done])


def _record_outcome(updates: StatusUpdates, message: OutboundMessage, job: Send, outcome: Outcome) -> None:
    """Record one attempt. `message` is the row as it is now, and `job.message` as it was when claimed."""
    if isinstance(outcome, Accepted):
        # Record this even if our lease has expired: the provider has the mail.
        newly_sent = message.sent_at is None
        status.record_accepted(updates, message, outcome)
        if mailbox.in_use(job.integration) and outcome.provider_id:
            # It is the Message-ID that the host gave.
            threads.remember([(outcome.provider_id, message)])
        if newly_sent and sandbox.in_use(job.integration):
            status.record_delivery_status(
                updates, message, Status.DELIVERED, detail="The sandbox sends nothing out."
            )
        elif newly_sent and PROVIDERS[job.integration.provider].replaces_message_id:
            updates.change(message, due_at=timezone.now() + status.ASK_MESSAGE_ID_AFTER)
    elif message.lease == job.message.lease:  # Otherwise another worker or a webhook has moved it on.
        logger.warning("The provider did not confirm a mail", extra={"fields": {"mail_id": message.uid}})
        if not isinstance(outcome, Deferred):
            status.record_rejected(updates, message, outcome)
        retry.record_failure(updates, message, outcome)
