"""Fetches received mail from Resend.

Resend's webhook says only that a mail has arrived. We store that as a pending fetch, and a worker downloads
the mail, retrying until it succeeds or Resend no longer has it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from activity.log import record
from inboxes import routing, tasks
from inboxes.inbound import payloads
from inboxes.ingest import MAX_MAIL_BYTES, Incoming
from inboxes.models import Inbox, PendingFetch
from integrations.models import Integration
from integrations.providers import ProviderError, resend_inbound
from integrations.providers.accounts import account_of
from integrations.queue import leases
from integrations.queue.dispatcher import Claim, Dispatcher
from integrations.queue.wakeups import wake
from integrations.vault import VaultLocked

FETCHES_AT_ONCE = 2
# Resend keeps a mail for about this long.
RETRY_FOR = timedelta(days=30)
_TOO_LARGE = "This mail is larger than 50 MiB, so only its headers were stored. Open it at Resend."


@dataclass(frozen=True)
class FetchFailed:
    reason: str


def store(inbox: Inbox, email_id: str, recipients: list[str], envelope_to: list[str]) -> None:
    """Queue a fetch of the mail, unless it is addressed to another inbox of the same Resend account."""
    # Resend tells every webhook of an account about all its mail. Mail for none of the addresses is kept.
    siblings = Inbox.objects.filter(kind=inbox.kind, integration=inbox.integration, active=True)
    if inbox.address and not _is_for(inbox, recipients):
        routers = siblings.filter(Exists(Inbox.objects.filter(via=OuterRef("pk"))))
        if siblings.filter(address__in=recipients).exists() or any(
            _is_for(one, recipients) for one in routers
        ):
            return
    pending = PendingFetch(inbox=inbox, email_id=email_id, envelope_to=envelope_to, due_at=timezone.now())
    PendingFetch.objects.bulk_create([pending], ignore_conflicts=True)
    wake(tasks.fetch_pending, inbox.pk)


def _is_for(inbox: Inbox, recipients: list[str]) -> bool:
    return inbox.address in recipients or bool(routing.routes_for(inbox, recipients))


def wake_due() -> None:
    """Wake a worker for each inbox that has a fetch due."""
    due = leases.due(PendingFetch.objects.filter(inbox__active=True))
    for inbox_id in due.values_list("inbox_id", flat=True).distinct():
        wake(tasks.fetch_pending, inbox_id)


class PendingFetchDispatcher(Dispatcher[PendingFetch, Incoming | FetchFailed]):
    """Runs the pending fetches of one inbox, and stores each mail or the reason for its failure."""

    def claim(self, in_flight: Sequence[PendingFetch]) -> Claim[PendingFetch]:
        rows = PendingFetch.objects.filter(inbox_id=self.key, inbox__active=True)
        rows = rows.select_related("inbox__integration__api_key", "inbox__integration__signing_secret")
        return Claim(leases.claim(rows, FETCHES_AT_ONCE - len(in_flight)))

    def work(self, job: PendingFetch) -> Incoming | FetchFailed:
        integration = job.inbox.integration
        if integration is None or integration.provider != Integration.Provider.RESEND:
            return FetchFailed("This inbox has no Resend integration to fetch its mail with. Choose one.")
        try:
            found = resend_inbound.fetch_received(
                account_of(integration), job.email_id, max_bytes=MAX_MAIL_BYTES
            )
            raw = found.raw or payloads.from_resend(found.parts, found.files)
            problem = _TOO_LARGE if found.too_large else ""
            return Incoming(
                raw, problem=problem, envelope_to=tuple(job.envelope_to), announced_at=job.created_at
            )
        except (ProviderError, VaultLocked, payloads.BadPayload) as error:
            return FetchFailed(f"A mail could not be fetched from Resend. {error}")

    def record_results(self, done: Sequence[tuple[PendingFetch, Incoming | FetchFailed]]) -> None:
        for pending, result in done:
            if isinstance(result, FetchFailed):
                _record_failure(pending, result.reason)
            else:
                routing.receive(pending.inbox, [result])  # A repeat after a crash here is a duplicate.
                leases.finish(pending, due_at=None, last_error="", envelope_to=[])
                if not PendingFetch.objects.filter(
                    inbox=pending.inbox, due_at__isnull=False, last_error__gt=""
                ).exists():
                    Inbox.objects.filter(pk=pending.inbox_id).update(
                        last_error="", last_checked_at=timezone.now()
                    )


@transaction.atomic
def _record_failure(pending: PendingFetch, reason: str) -> None:
    retry = timezone.now() < pending.created_at + RETRY_FOR
    if leases.finish(
        pending,
        due_at=leases.backoff(pending.attempts, max_seconds=900) if retry else None,
        last_error=reason,
        envelope_to=pending.envelope_to if retry else [],
    ):
        Inbox.objects.filter(pk=pending.inbox_id).update(last_error=reason, last_checked_at=timezone.now())
        if reason != pending.last_error:
            data = {"inbox": pending.inbox.name, "error": reason}
            record("inbox.poll_failed", inbox_id=pending.inbox_id, data=data)
