"""Learns what became of sent mail from the mail that arrives in its integration's inbox.

A copy of a mail, an answer to it or a delivery report shows that an `unknown` mail was sent. A report can
also bounce its recipients. Anyone can write such a mail, but only someone who has ours knows its Message-ID.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django.db.models import Q, QuerySet

from email_tools.models import OutboundMessage, Status
from email_tools.outbox import status
from email_tools.outbox.status_updates import StatusUpdates, status_transaction
from inboxes import threads
from inboxes.mime.delivery_reports import DeliveryReport, RecipientReport, read_report
from inboxes.models import Content, Inbox, Message
from inboxes.smtp.replies import NO_SUCH_ADDRESS
from integrations import vault
from integrations.lib import addresses
from integrations.models import Agent, Integration

# Mail that a provider may have taken, but has not confirmed.
_UNCONFIRMED = Q(sent_at=None, uncertain_since__isnull=False)


def _with_via(inbox: Inbox) -> list[int]:
    """Reports on mail from an agent's own address are routed out of the integration's inbox."""
    return [inbox.pk, inbox.via_id] if inbox.via_id else [inbox.pk]


def _mail_of(inbox: Inbox, uids: Collection[UUID]) -> QuerySet[OutboundMessage]:
    """Return those of the mails that Mailward itself sent, or may have sent, as this inbox."""
    rows = OutboundMessage.objects.filter(uid__in=uids, integration__inbox__in=_with_via(inbox))
    return rows.exclude(first_status=Status.DRAFT)


def confirm(inbox: Inbox, uids: Collection[UUID]) -> None:
    """Mark those of the mails as sent whose outcome was not known."""
    with status_transaction() as updates:
        for message in updates.lock(_mail_of(inbox, uids).filter(_UNCONFIRMED)):
            status.mark_sent(updates, message, "", at=message.left_at)


@contextmanager
def applied_afterwards(inbox: Inbox, messages: Sequence[Message]) -> Iterator[None]:
    """Apply what newly stored mail says about sent mail, after the block that updates its threads.

    The sent mail is locked first, because that is the order of locks in `email_tools.threads.thread_state`.
    """
    telling = [one for one in messages if one.references or one.automated or one.copy_of]
    if not telling or not Integration.objects.filter(inbox__in=_with_via(inbox)).exists():
        yield
        return
    seen, reports = _read(telling)
    reported = {uid for uid, _, _ in reports}
    affected = _mail_of(inbox, seen | reported).filter(
        _UNCONFIRMED | Q(uid__in=reported, sent_at__isnull=False)
    )
    locked = [message.pk for message in StatusUpdates.lock(affected)]
    yield
    if not locked:
        return
    with status_transaction() as updates:
        # Read them again, because the block may have changed them.
        for message in updates.lock(OutboundMessage.objects.filter(pk__in=locked)):
            status.mark_sent(updates, message, "", at=message.left_at)
            for uid, stored, report in reports:
                if uid == message.uid:
                    _apply_report(updates, message, stored, report)


def _read(messages: Sequence[Message]) -> tuple[set[UUID], list[tuple[UUID, Message, DeliveryReport]]]:
    """Return the uids of the sent mails that are copied or answered, and each report with its mail's uid."""
    reports = []
    for message in messages:
        if message.automated and not (message.copy_of or message.is_outbound or message.problem):
            raw = Content.objects.values_list("raw", flat=True).get(pk=message.pk)
            if report := read_report(bytes(raw)):
                reports.append((message, report))
    # The ids in each answer, nearest first. A follow-up from our own side says nothing about the mail before.
    ancestors = [one.references[::-1] for one in messages if not (one.copy_of or one.is_outbound)]
    names = [name for ids in [*ancestors, *(report.message_ids for _, report in reports)] for name in ids]
    ours = threads.sent_mail_uids(names)

    def first_of_ours(message_ids: Sequence[str]) -> UUID | None:
        return next((ours[name] for name in message_ids if name in ours), None)

    seen = [*(one.copy_of for one in messages), *map(first_of_ours, ancestors)]
    return {uid for uid in seen if uid}, [
        (uid, stored, report) for stored, report in reports if (uid := first_of_ours(report.message_ids))
    ]


def _apply_report(
    updates: StatusUpdates, message: OutboundMessage, stored: Message, report: DeliveryReport
) -> None:
    for address, one in _by_recipient(message, report).items():
        detail = " ".join(filter(None, [one.status, one.diagnostic]))
        key, before = vault.digest(f"report {stored.uid} {address}"), message.outcomes.get(address)
        if before == Status.FAILED:
            continue  # The mail never left for this recipient.
        if one.action == "delayed" and before == Status.SENT:
            updates.event(message, "deferred", detail, recipient=address, key=key)
        elif one.action == "failed":
            if before != Status.BOUNCED:
                status.record_delivery_status(updates, message, Status.BOUNCED, address, detail, key=key)
            # If the mail was forwarded, it is another address that does not exist.
            own_address = addresses.comparable(one.final_recipient) in (address, "")
            if one.status in NO_SUCH_ADDRESS and own_address and not _is_an_owner(address):
                status.suppress(message, address, f"Bounced. {detail}")


def _by_recipient(message: OutboundMessage, report: DeliveryReport) -> dict[str, RecipientReport]:
    """Return what the report says about each of the mail's own recipients. Other addresses are ignored."""
    found: dict[str, RecipientReport] = {}
    for one in report.recipients:
        named = map(addresses.comparable, (one.final_recipient, one.original_recipient))
        address = next((address for address in named if address in message.recipients), "")
        if address and (address not in found or one.action == "failed"):
            found[address] = one
    return found


def _is_an_owner(address: str) -> bool:
    """Any recipient could forge a report, and must not be able to cut an agent off from its owner."""
    return Agent.objects.filter(owner_email=address).exists()
