"""Resend tells only that a mail arrived. The notice is stored, and a worker fetches the mail."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from activity.log import record
from inboxes import tasks
from inboxes.inbound import payloads
from inboxes.ingest import MAX_MAIL_BYTES, Incoming, ingest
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


def store(inbox: Inbox, email_id: str, recipients: list[str]) -> None:
    # Resend tells every webhook of an account about all its mail. Mail for none of the addresses is kept.
    siblings = Inbox.objects.filter(kind=inbox.kind, integration=inbox.integration, active=True)
    if inbox.address and inbox.address not in recipients and siblings.filter(address__in=recipients).exists():
        return
    notice = PendingFetch(inbox=inbox, email_id=email_id, due_at=timezone.now())
    PendingFetch.objects.bulk_create([notice], ignore_conflicts=True)
    wake(tasks.fetch_pending, inbox.pk)


def wake_due() -> None:
    due = leases.due(PendingFetch.objects.filter(inbox__active=True))
    for inbox_id in due.values_list("inbox_id", flat=True).distinct():
        wake(tasks.fetch_pending, inbox_id)


class PendingFetchDispatcher(Dispatcher[PendingFetch, Incoming | str]):
    """The fetches of one inbox. A result is the mail, or why there is none yet."""

    def claim(self, in_flight: Sequence[PendingFetch]) -> Claim[PendingFetch]:
        rows = PendingFetch.objects.filter(inbox_id=self.key, inbox__active=True)
        rows = rows.select_related("inbox__integration__api_key", "inbox__integration__signing_secret")
        return Claim(leases.claim(rows, FETCHES_AT_ONCE - len(in_flight)))

    def work(self, job: PendingFetch) -> Incoming | str:
        integration = job.inbox.integration
        if integration is None or integration.provider != Integration.Provider.RESEND:
            return "This inbox has no Resend integration to fetch its mail with. Choose one."
        try:
            found = resend_inbound.fetch_received(
                account_of(integration), job.email_id, max_bytes=MAX_MAIL_BYTES
            )
            raw = found.raw or payloads.from_resend(found.parts, found.files)
            return Incoming(raw, problem=_TOO_LARGE if found.too_large else "")
        except (ProviderError, VaultLocked, payloads.BadPayload) as error:
            return f"A mail could not be fetched from Resend. {error}"

    def record_results(self, done: Sequence[tuple[PendingFetch, Incoming | str]]) -> None:
        for notice, result in done:
            if isinstance(result, str):
                _failed(notice, result)
            else:
                ingest(notice.inbox, [result])  # A repeat after a crash here is a duplicate.
                leases.finish(notice, due_at=None, last_error="")
                if not PendingFetch.objects.filter(
                    inbox=notice.inbox, due_at__isnull=False, last_error__gt=""
                ).exists():
                    Inbox.objects.filter(pk=notice.inbox_id).update(
                        last_error="", last_checked_at=timezone.now()
                    )


@transaction.atomic
def _failed(notice: PendingFetch, reason: str) -> None:
    again = timezone.now() < notice.created_at + RETRY_FOR
    if leases.finish(
        notice, due_at=leases.backoff(notice.attempts, max_seconds=900) if again else None, last_error=reason
    ):
        Inbox.objects.filter(pk=notice.inbox_id).update(last_error=reason, last_checked_at=timezone.now())
        if reason != notice.last_error:
            data = {"inbox": notice.inbox.name, "error": reason}
            record("inbox.poll_failed", inbox_id=notice.inbox_id, data=data)
