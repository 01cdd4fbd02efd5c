"""Asks the provider about mail after the attempt to send it.

For an `unknown` mail it asks whether the provider has it, and marks it as sent if so. For a sent mail whose
Message-ID the provider replaced, it asks for the new one, so that replies find their thread. It never sends.
"""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import pacing, status
from email_tools.outbox.claim import has_mail_due
from email_tools.outbox.status_updates import status_transaction
from inboxes import threads
from integrations.models import Integration
from integrations.providers import (
    PROVIDERS,
    Accepted,
    MessageId,
    MessageIdUnavailable,
    NotKnownYet,
    ProviderError,
)
from integrations.providers.accounts import account_of
from integrations.queue import leases
from integrations.queue.dispatcher import Claim, Dispatcher
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.outbox")

# `failed` is here for mail that the provider accepted before it dropped every recipient.
RECONCILED_STATUSES = [Status.UNKNOWN, Status.FAILED, *status.ACCEPTED_STATUSES]
LOOK_UPS_AT_ONCE = 2
LOOK_UP_FOR = timedelta(days=7)
ASK_MESSAGE_ID_FOR = timedelta(hours=1)

LookUpResult = Accepted | MessageId | MessageIdUnavailable | NotKnownYet


class ReconcileDispatcher(Dispatcher[OutboundMessage, LookUpResult]):
    def claim(self, in_flight: Sequence[OutboundMessage]) -> Claim[OutboundMessage]:
        rows = OutboundMessage.objects.filter(integration_id=self.key, status__in=RECONCILED_STATUSES)
        # While the provider throttles the account, leave its requests to the sends.
        rows = rows.exclude(integration__paused_until__gt=timezone.now())
        rows = rows.select_related("integration__api_key", "integration__signing_secret").defer(
            "text", "html"
        )
        slots = LOOK_UPS_AT_ONCE - len(in_flight)
        if (integration := Integration.objects.filter(pk=self.key).first()) is None:
            return Claim()
        with transaction.atomic():
            window = pacing.lock_window(integration)
            if window is None:
                return Claim(leases.claim(rows, slots))
            # A look-up counts against the provider's rate limit like a send, and sends go first.
            if has_mail_due(integration, by=window.resets_at):
                return Claim()
            claimed = leases.claim(rows, min(slots, window.remaining))
            pacing.spend(window, len(claimed))
        return Claim(claimed)

    def work(self, job: OutboundMessage) -> LookUpResult:
        provider = PROVIDERS[job.integration.provider]
        try:
            if job.sent_at:
                return provider.real_message_id(account_of(job.integration), job.provider_id)
            return provider.look_up(account_of(job.integration), str(job.uid))
        except (ProviderError, VaultLocked) as error:
            logger.info("Could not ask about a mail: %s", error, extra={"fields": {"mail_id": job.uid}})
            return NotKnownYet()

    def record_results(self, done: Sequence[tuple[OutboundMessage, LookUpResult]]) -> None:
        for job, result in done:
            with status_transaction() as updates:
                if isinstance(result, Accepted):
                    for message in updates.lock(OutboundMessage.objects.filter(pk=job.pk)):
                        status.record_accepted(updates, message, result)
                elif isinstance(result, MessageId):
                    threads.remember([(result.value, job)])
                    leases.finish(job, due_at=None)
                elif isinstance(result, MessageIdUnavailable):
                    leases.finish(job, due_at=None)
                else:
                    leases.finish(job, due_at=_ask_again_at(job))


def _ask_again_at(message: OutboundMessage) -> datetime | None:
    """Return when to ask again, at intervals that grow with the mail's age, or None to stop asking.

    Finding nothing never fails the mail, because the provider's index may lag.
    """
    now = timezone.now()
    age = now - (message.left_at or message.created_at)
    if age > (ASK_MESSAGE_ID_FOR if message.sent_at else LOOK_UP_FOR):
        return None
    return now + min(max(age / 4, timedelta(seconds=10)), timedelta(hours=1))
