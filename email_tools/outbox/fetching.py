"""Downloads the attachment URLs of mail that a person has approved, so that it can then be sent.

Meanwhile the mail stays `queued` or `scheduled`, and can still be cancelled. Its `awaits_files` flag hides it
from the send worker. Nothing has gone to the provider yet, so if a worker dies its fetch is simply repeated.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from django.utils import timezone

from activity.log import record_all
from email_tools import tasks
from email_tools.models import OutboundMessage, Status
from email_tools.outbox import attachments
from email_tools.outbox.attachments import Given
from email_tools.outbox.claim import Rejection, rejection_reason
from email_tools.outbox.render import attachments_of, build_email
from email_tools.outbox.status_updates import StatusUpdates, activity_entry, status_transaction
from email_tools.policy import recipients
from email_tools.policy.grants import active_grants
from integrations.lib.errors import Refusal
from integrations.providers import PROVIDERS, OverLimit
from integrations.queue import leases
from integrations.queue.dispatcher import Claim, Dispatcher
from integrations.queue.wakeups import wake

# Each fetch may hold 40 MiB in memory.
FETCHES_AT_ONCE = 2
# Only a dead worker causes another attempt. The cap stops a file that kills every worker that takes it.
MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class Fetch:
    message: OutboundMessage
    files: list[Given]


@dataclass(frozen=True)
class Fetched:
    files: list[Given]


@dataclass(frozen=True)
class FetchFailed:
    reason: str


class FetchDispatcher(Dispatcher[Fetch, Fetched | FetchFailed]):
    """Fetches attachments for one integration's mail. A failed download fails the mail."""

    def claim(self, in_flight: Sequence[Fetch]) -> Claim[Fetch]:
        slots = FETCHES_AT_ONCE - len(in_flight)
        if slots <= 0:
            return Claim()
        rows = OutboundMessage.objects.filter(
            integration_id=self.key, awaits_files=True, status__in=[Status.QUEUED, Status.SCHEDULED]
        )
        with status_transaction() as updates:
            due = leases.lock_due(rows.select_related("agent", "integration"), slots)
            if not due:
                return Claim()
            jobs = []
            for message in due:
                if rejection := _reason_not_to_fetch(message):
                    updates.end(message, Status.FAILED, rejection.reason)
                else:
                    jobs.append(Fetch(message, attachments_of(message)))
            leases.take([job.message for job in jobs])
            record_all(
                [
                    activity_entry(job.message, "fetch_attempted", **attachments.log_data(job.files))
                    for job in jobs
                ]
            )
        return Claim(jobs, more_due=not jobs)

    def work(self, job: Fetch) -> Fetched | FetchFailed:
        message = job.message
        # It must end within the lease, or another worker would start the same fetch.
        seconds = min(attachments.FETCH_SECONDS, settings.MAILWARD_LEASE_SECONDS * 0.9)
        try:
            files = attachments.fetch(message, job.files, seconds=seconds)
            email = build_email(message, [given.file for given in files])
            PROVIDERS[message.integration.provider].check_limits(email)
        except (Refusal, OverLimit) as error:
            return FetchFailed(str(error))
        return Fetched(files)

    def record_results(self, done: Sequence[tuple[Fetch, Fetched | FetchFailed]]) -> None:
        for job, result in done:
            # The lease is gone if the mail was cancelled, or taken over, during the fetch.
            still_ours = OutboundMessage.objects.filter(pk=job.message.pk, lease=job.message.lease)
            with status_transaction() as updates:
                for message in updates.lock(still_ours):
                    if isinstance(result, Fetched):
                        _store(updates, message, result.files)
                    else:
                        updates.end(message, Status.FAILED, result.reason)


def _reason_not_to_fetch(message: OutboundMessage) -> Rejection | None:
    """Check the sending rules again first, because requesting a URL can leak data just as a mail can."""
    if message.attempts >= MAX_ATTEMPTS:
        return Rejection(f"A worker stopped {MAX_ATTEMPTS} times while it fetched this mail's attachments.")
    grants = active_grants([message.agent_id])
    return rejection_reason(message, recipients.suppressed(message.recipients), grants)


def _store(updates: StatusUpdates, message: OutboundMessage, files: list[Given]) -> None:
    """Save the downloaded files, and hand the mail to the send worker."""
    for row, given in zip(message.files.defer("content").order_by("pk"), files, strict=True):
        if row.pending_url:
            row.content, row.size, row.pending_url = given.content, len(given.content), None
            row.save(update_fields=["content", "size", "pending_url"])
    now = timezone.now()
    updates.change(
        message,
        awaits_files=False,
        file_bytes=sum(len(given.content) for given in files),
        due_at=max(message.scheduled_at or now, now),
        lease=None,
        attempts=0,  # It counted fetches so far. From now on it counts attempts to send.
    )
    wake(tasks.send, message.integration_id)
