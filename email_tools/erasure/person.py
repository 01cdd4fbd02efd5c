"""The steps that erase one person: their mail, and their address wherever else it was written down.

Settings and the person's suppression stay, and so does all that is newer than the request.
"""

from email.utils import parseaddr
from functools import partial
from typing import Any

from django.db.models import BinaryField, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Substr

from activity.erasure import redact
from activity.models import SETTINGS_CHANGED, Activity, WebhookDelivery
from email_tools.erasure import actions, admin_messages
from email_tools.erasure.batches import Step, delete, short_transaction
from email_tools.erasure.mail import delete_received, delete_sent
from email_tools.erasure.mentions import Mentions
from email_tools.models import WAITING_STATUSES, Action, Audience, DeliveryEvent, Erasure, OutboundMessage
from inboxes import erased
from inboxes.mime import delivery_reports
from inboxes.models import (
    Content,
    InboxThreadKey,
    MailboxJob,
    Message,
    PendingFetch,
    SentThreadKey,
    ThreadKey,
)
from integrations import vault
from integrations.models import Run

_SENT_HEADERS = ("from_address", "reply_to", "to", "more_to", "cc", "bcc")
# An approval request names the recipients of a mail, and a forward has the whole mail in its text.
_REPEATS_A_MAIL = Q(notice=True) | Q(tool="forward_email")
# Only the raw mail has Bcc, and this much of it is read.
_HEADER_BYTES = 64 << 10


def steps(erasure: Erasure) -> list[Step]:
    person, requested_at = Mentions(vault.read(erasure.address)), erasure.created_at
    earlier = Q(created_at__lte=requested_at)
    # An agent can still answer, and quote, a mail that the erasure has not reached.
    answers_earlier_mail = Q(is_reply=True, covers_up_to__lte=erasure.last_message_id)
    sent = OutboundMessage.objects.filter(
        earlier | answers_earlier_mail,
        person.likely_in(*_SENT_HEADERS) | (_REPEATS_A_MAIL & person.likely_in("text")),
    )
    waiting = sent.filter(status__in=WAITING_STATUSES)
    received = Message.objects.filter(pk__lte=erasure.last_message_id)
    its_mail = Message.objects.filter(uid=OuterRef("message_uid"))
    for_erased_mail = Q(~Exists(its_mail), message_uid__isnull=False)
    runs = Run.objects.filter(earlier | for_erased_mail, subscriber=person.address)
    deliveries = WebhookDelivery.objects.filter(earlier, person.likely_in("payload", "answer"))
    entries = Activity.objects.filter(person.likely_in("data", "subscriber"), at__lte=requested_at)
    other_sent = OutboundMessage.objects.filter(earlier)

    def is_theirs(action: Action) -> bool:
        return person.found_in([action.arguments, action.result, action.guard])

    return [
        Step("waiting mail", waiting, partial(_erase_sent, person, wait=False)),
        Step("received mail", received, partial(_erase_received, person)),
        Step("sent mail", sent, partial(_erase_sent, person, wait=False)),
        # With its subscriber blanked, a run could read everybody's mail. So it ends, with its tokens.
        Step("runs", runs),
        Step("audiences", Audience.objects.filter(person.likely_in("addresses")), partial(_narrow, person)),
        *(_keys_step(person, model) for model in (InboxThreadKey, SentThreadKey, ThreadKey)),
        Step("webhooks", deliveries, partial(_erase_deliveries, person)),
        Step("log", entries, partial(_erase_entries, person)),
        Step("mail that was being sent", sent, partial(_erase_sent, person, wait=True)),
        actions.step(also=is_theirs),
        admin_messages.step(erasure),
        Step("subscribers", other_sent.filter(subscriber=person.address), partial(_blank, "subscriber")),
        _remove_from(person, other_sent, "reason", "guard", "reply_all", "outside", "outcomes"),
        _remove_from(person, DeliveryEvent.objects.filter(at__lte=requested_at), "recipient", "detail"),
        _remove_from(person, MailboxJob.objects.all(), "last_error"),
        _remove_from(person, PendingFetch.objects.all(), "last_error"),
    ]


def waiting_mail(address: str) -> QuerySet[OutboundMessage]:
    """Return the person's mail that has not left yet."""
    person = Mentions(address)
    waiting = OutboundMessage.objects.filter(person.likely_in(*_SENT_HEADERS), status__in=WAITING_STATUSES)
    return OutboundMessage.objects.filter(pk__in=_ids_by_headers(person, waiting))


def _ids_by_headers(person: Mentions, mail: QuerySet[OutboundMessage]) -> list[int]:
    return [
        one.pk
        for one in mail.only(*_SENT_HEADERS)
        if person.is_among([one.sender, parseaddr(one.reply_to)[1], *one.recipients])
    ]


def _erase_sent(person: Mentions, mail: QuerySet[OutboundMessage], *, wait: bool) -> None:
    ids = _ids_by_headers(person, mail)
    ids += [
        pk for pk, text in mail.filter(_REPEATS_A_MAIL).values_list("pk", "text") if person.found_in(text)
    ]
    delete_sent(OutboundMessage.objects.filter(pk__in=ids), wait=wait)


def _erase_received(person: Mentions, messages: QuerySet[Message]) -> None:
    head = Substr("content__raw", 1, _HEADER_BYTES, output_field=BinaryField())
    rows = messages.values_list("pk", "automated", head, "from_address", "reply_to", "to", "cc")
    ids = []
    for pk, automated, start, from_address, reply_to, to, cc in rows:
        start = bytes(start or b"")
        is_theirs = person.is_among([from_address, reply_to, *to, *cc])
        if not is_theirs and person.ascii_part.encode() in start.lower():
            is_theirs = person.address in erased.addresses_in(start) or (automated and _is_bounce(person, pk))
        if is_theirs:
            ids.append(pk)
    delete_received(Message.objects.filter(pk__in=ids), remember=True)


def _is_bounce(person: Mentions, pk: int) -> bool:
    """Return whether this is a delivery report about a mail to the person, which it usually contains."""
    raw = Content.objects.filter(pk=pk).values_list("raw", flat=True).first()
    report = delivery_reports.read_report(bytes(raw or b""))
    recipients = report.recipients if report else []
    return person.found_in([[one.final_recipient, one.original_recipient] for one in recipients])


def _narrow(person: Mentions, audiences: QuerySet[Audience]) -> None:
    """Take the address out. Resetting an audience would let its credential pass on what it has read."""
    with short_transaction():
        for audience in audiences.select_for_update().order_by("pk"):
            if audience.addresses and person.is_among(audience.addresses):
                others = [address for address in audience.addresses if not person.is_among([address])]
                audiences.filter(pk=audience.pk).update(addresses=others, version=F("version") + 1)


def _keys_step(person: Mentions, model: Any) -> Step:
    """The keys stay for the rest of the thread. Those of a thread with newer mail keep their sender too."""
    newer_mail = Message.objects.filter(thread_id=OuterRef("thread_id"), sender=person.address)
    keys = model.objects.filter(~Exists(newer_mail), sender=person.address)
    return Step(model._meta.label, keys, partial(_blank, "sender"))


def _blank(column: str, rows: QuerySet[Any]) -> None:
    with short_transaction():
        rows.update(**{column: ""})


def _erase_deliveries(person: Mentions, deliveries: QuerySet[WebhookDelivery]) -> None:
    rows = deliveries.values_list("pk", "payload", "answer")
    delete(deliveries.filter(pk__in=[pk for pk, *values in rows if person.found_in(values)]))


def _erase_entries(person: Mentions, entries: QuerySet[Activity]) -> None:
    with short_transaction():
        entries.filter(subscriber=person.address).update(subscriber="")
        found = [entry for entry in entries.only("type", "data") if person.found_in(entry.data)]
        redact(entries.filter(pk__in=[entry.pk for entry in found]).exclude(type=SETTINGS_CHANGED))
        for entry in found:
            if entry.type == SETTINGS_CHANGED:  # The rest of such an entry is not about the person.
                entries.filter(pk=entry.pk).update(data=person.removed_from(entry.data))


def _remove_from(person: Mentions, rows: QuerySet[Any], *columns: str) -> Step:
    """Replace the address in rows that stay, such as a mail from which an approver removed the person."""

    def replace(batch: QuerySet[Any]) -> None:
        with short_transaction():
            for row in batch.select_for_update().order_by("pk").values("pk", *columns):
                changes = {name: person.removed_from(row[name]) for name in columns}
                if changes := {name: value for name, value in changes.items() if value != row[name]}:
                    batch.filter(pk=row["pk"]).update(**changes)

    return Step(rows.model._meta.label, rows.filter(person.likely_in(*columns)), replace)
