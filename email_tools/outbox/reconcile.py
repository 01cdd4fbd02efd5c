"""Asks the provider whether it has an `unknown` mail, and for a sent one's real Message-ID."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import claim as departure
from email_tools.outbox import pacing, status
from email_tools.outbox.status_updates import writing
from inboxes import threads
from integrations.models import Integration
from integrations.providers import PROVIDERS, Accepted, ProviderError
from integrations.providers.accounts import account_of
from integrations.queue import leases
from integrations.queue.dispatcher import Claim, Dispatcher
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.outbox")

ASKED_ABOUT = [Status.UNKNOWN, Status.FAILED, *status.TAKEN]
QUESTIONS_AT_ONCE = 2
LOOK_UP_FOR = timedelta(days=7)
ASK_MESSAGE_ID_FOR = timedelta(hours=1)

# The find of a look-up, or a Message-ID ("" if the provider will not tell), or None to ask again.
Answer = Accepted | str | None


class ReconcileDispatcher(Dispatcher[OutboundMessage, Answer]):
    def claim(self, in_flight: Sequence[OutboundMessage]) -> Claim[OutboundMessage]:
        rows = OutboundMessage.objects.filter(integration_id=self.key, status__in=ASKED_ABOUT)
        rows = rows.exclude(integration__paused_until__gt=timezone.now())  # Sends need the rate limit more.
        rows = rows.select_related("integration__api_key", "integration__signing_secret").defer(
            "text", "html"
        )
        slots = QUESTIONS_AT_ONCE - len(in_flight)
        integration = Integration.objects.get(pk=self.key)
        with transaction.atomic():
            window = pacing.lock_window(integration)
            if window is None:
                return Claim(leases.claim(rows, slots))
            # A question counts against the provider's rate limit like a send, and sends go first.
            if departure.has_mail_due(integration, by=window.resets_at):
                return Claim()
            claimed = leases.claim(rows, min(slots, window.remaining))
            pacing.spend(window, len(claimed))
        return Claim(claimed)

    def work(self, job: OutboundMessage) -> Answer:
        provider = PROVIDERS[job.integration.provider]
        try:
            if job.sent_at:
                return provider.real_message_id(account_of(job.integration), job.provider_id)
            return provider.look_up(account_of(job.integration), str(job.uid))
        except (ProviderError, VaultLocked) as error:
            logger.info("Could not ask about a mail: %s", error, extra={"fields": {"mail_id": job.uid}})
            return None

    def record_results(self, done: Sequence[tuple[OutboundMessage, Answer]]) -> None:
        for job, answer in done:
            with writing() as journal:
                if isinstance(answer, Accepted):
                    for message in journal.lock(OutboundMessage.objects.filter(pk=job.pk)):
                        status.accepted(journal, message, answer)
                    continue
                if answer:
                    threads.remember([(answer, job)])
                leases.finish(job, due_at=_ask_again_at(job) if answer is None else None)


def _ask_again_at(message: OutboundMessage) -> datetime | None:
    """A miss settles nothing: the provider's index may lag."""
    now = timezone.now()
    age = now - (message.left_at or message.created_at)
    if age > (ASK_MESSAGE_ID_FOR if message.sent_at else LOOK_UP_FOR):
        return None
    return now + min(max(age / 4, timedelta(seconds=10)), timedelta(hours=1))
