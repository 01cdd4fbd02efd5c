"""Sends one integration's due mail."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import claim as departure
from email_tools.outbox import pacing, retry, sandbox, status
from email_tools.outbox.render import build_email, files_of
from email_tools.outbox.status_updates import StatusUpdates, writing
from integrations.lib.http import MIB
from integrations.models import Integration
from integrations.providers import PROVIDERS, Accepted, Deferred, Outcome, OutgoingEmail
from integrations.providers.accounts import account_of
from integrations.queue.dispatcher import Claim, Dispatcher
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.outbox")

# No further mail begins while the files under way hold this much.
FILE_BYTES_AT_ONCE = 16 * MIB
# A lane waits out a shorter pause itself, since beat's sweep would come too late to keep up the pace.
LONGEST_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Send:
    message: OutboundMessage
    letter: OutgoingEmail

    @property
    def integration(self) -> Integration:
        return self.message.integration


class SendDispatcher(Dispatcher[Send, Outcome]):
    def claim(self, in_flight: Sequence[Send]) -> Claim[Send]:
        integration = Integration.objects.select_related("api_key", "signing_secret").get(pk=self.key)
        slots = PROVIDERS[integration.provider].concurrency - len(in_flight)
        byte_budget = FILE_BYTES_AT_ONCE - sum(job.message.file_bytes for job in in_flight)
        if slots <= 0 or byte_budget <= 0:
            return Claim()
        if integration.paused_until and integration.paused_until > timezone.now():
            return self._wait_until(integration, integration.paused_until)
        # Once the claim is committed, nothing that can fail may come before the provider's call.
        with transaction.atomic():
            window = pacing.lock_window(integration)
            if window:
                if window.remaining == 0:
                    return self._wait_until(integration, window.resets_at)
                slots = min(slots, window.remaining)
            claimed = departure.claim(integration, slots, byte_budget)
            if claimed is None:
                return Claim()
            if window:
                pacing.spend(window, len(claimed))
            jobs = [Send(message, build_email(message, files_of(message))) for message in claimed]
        return Claim(jobs, more_due=not jobs)

    def _wait_until(self, integration: Integration, resume_at: datetime) -> Claim[Send]:
        seconds = (resume_at - timezone.now()).total_seconds()
        if seconds <= LONGEST_WAIT_SECONDS and departure.has_mail_due(integration, by=resume_at):
            return Claim(retry_in=max(seconds, 0))
        return Claim()

    def work(self, job: Send) -> Outcome:
        try:
            account = account_of(job.integration)
        except VaultLocked as error:
            return Deferred(reason=str(error), retry_after=None, throttled=False)
        return PROVIDERS[job.integration.provider].send(account, job.letter)

    def record_results(self, done: Sequence[tuple[Send, Outcome]]) -> None:
        for job, outcome in done:
            if sandbox.in_use(job.integration) and isinstance(outcome, Accepted):
                sandbox.hand_over(job.message, job.letter)
        with writing() as journal:
            rows = OutboundMessage.objects.filter(pk__in=[job.message.pk for job, _ in done])
            current = {message.pk: message for message in journal.lock(rows)}
            for job, outcome in done:
                if message := current.get(job.message.pk):
                    _settle(journal, message, job, outcome)
        first_job, _ = done[0]
        pacing.learn(first_job.integration, [outcome for _, outcome in done])


def _settle(journal: StatusUpdates, message: OutboundMessage, job: Send, outcome: Outcome) -> None:
    if isinstance(outcome, Accepted):
        # True however late it comes, and it can only move the mail forwards.
        news = message.sent_at is None
        status.accepted(journal, message, outcome)
        if news and sandbox.in_use(job.integration):
            status.reached(journal, message, Status.DELIVERED, detail="The sandbox sends nothing out.")
        elif news and PROVIDERS[job.integration.provider].replaces_message_id:
            journal.change(message, due_at=timezone.now() + status.ASK_MESSAGE_ID_AFTER)
    elif message.lease == job.message.lease:
        logger.warning("The provider did not confirm a mail", extra={"fields": {"mail_id": message.uid}})
        retry.record_failure(journal, message, outcome)
