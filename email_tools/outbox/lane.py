"""Sends one integration's due mail."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import departure, progress, sandbox, setbacks
from email_tools.outbox.journal import Journal, writing
from email_tools.outbox.letters import files_of, letter_of
from integrations.accounts import account_of
from integrations.lanes import Lane
from integrations.models import Integration
from integrations.providers import PROVIDERS, Accepted, Deferred, Letter, Outcome
from integrations.vault import VaultLocked
from integrations.web import MIB

logger = logging.getLogger("mailward.outbox")

# No further mail begins while the files under way hold this much.
FILE_BYTES_AT_ONCE = 16 * MIB
LONGEST_THROTTLE = 60


@dataclass(frozen=True)
class Send:
    message: OutboundMessage
    letter: Letter

    @property
    def integration(self) -> Integration:
        return self.message.integration


class SendLane(Lane[Send, Outcome]):
    def claim(self, under_way: Sequence[Send]) -> list[Send] | None:
        integration = Integration.objects.select_related("api_key", "signing_secret").get(pk=self.key)
        places = PROVIDERS[integration.provider].concurrency - len(under_way)
        room = FILE_BYTES_AT_ONCE - sum(job.message.file_bytes for job in under_way)
        paused = integration.paused_until and integration.paused_until > timezone.now()
        if places <= 0 or room <= 0 or paused:
            return None
        # Once the claim is committed, nothing that can fail may come before the provider's call.
        with transaction.atomic():
            claimed = departure.claim(integration, places, room)
            if claimed is None:
                return None
            return [Send(message, letter_of(message, files_of(message))) for message in claimed]

    def work(self, job: Send) -> Outcome:
        try:
            account = account_of(job.integration)
        except VaultLocked as error:
            return Deferred(reason=str(error), retry_after=None, throttled=False)
        return PROVIDERS[job.integration.provider].send(account, job.letter)

    def settle(self, done: Sequence[tuple[Send, Outcome]]) -> None:
        for job, outcome in done:
            if sandbox.in_use(job.integration) and isinstance(outcome, Accepted):
                sandbox.hand_over(job.message, job.letter)
        with writing() as journal:
            rows = OutboundMessage.objects.filter(pk__in=[job.message.pk for job, _ in done])
            current = {message.pk: message for message in journal.lock(rows)}
            for job, outcome in done:
                if message := current.get(job.message.pk):
                    _settle(journal, message, job, outcome)
        waits = [o.retry_after or 1 for _, o in done if isinstance(o, Deferred) and o.throttled]
        if waits:
            until = timezone.now() + timedelta(seconds=min(max(waits), LONGEST_THROTTLE))
            Integration.objects.filter(pk=self.key).update(paused_until=until)


def _settle(journal: Journal, message: OutboundMessage, job: Send, outcome: Outcome) -> None:
    if isinstance(outcome, Accepted):
        # True however late it comes, and it can only move the mail forwards.
        news = message.sent_at is None
        progress.accepted(journal, message, outcome)
        if news and sandbox.in_use(job.integration):
            progress.reached(journal, message, Status.DELIVERED, detail="The sandbox sends nothing out.")
        elif news and PROVIDERS[job.integration.provider].replaces_message_id:
            journal.change(message, due_at=timezone.now() + progress.ASK_MESSAGE_ID_AFTER)
    elif message.lease == job.message.lease:
        logger.warning("The provider did not confirm a mail", extra={"fields": {"mail_id": message.uid}})
        setbacks.settle(journal, message, outcome)
