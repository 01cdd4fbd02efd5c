"""Deletes sent or received mail, with all that was made from it."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from activity.erasure import erase_mail
from email_tools.erasure.batches import NotYet, short_transaction
from email_tools.models import OutboundMessage, Status
from email_tools.threads import thread_contents, thread_state
from inboxes import identities, unread
from inboxes.models import MailboxJob, Message, Pruned, Thread
from inboxes.threads import ThreadRef
from integrations.lib.db import lock

# A small mail costs 1, which is about a millisecond. SQLite overwrites what it deletes, so a large one costs
# more, and so does working out the state of a thread that keeps other mail.
_COST_PER_TRANSACTION = 100
_BYTES_PER_COST = 100_000
_COST_OF_THREAD = 20


def delete_mail(mail: QuerySet[Any], *, keep_status: bool = False) -> None:
    """Delete sent or received mail, its text in the log and in webhooks, and the threads left empty.

    Call it in a transaction. With `keep_status`, the remaining threads keep the status that they have.
    """
    affected = {ThreadRef(*row) for row in mail.values_list("inbox_id", "thread_id")}
    inbox_ids = sorted({thread.inbox_id for thread in affected if thread.inbox_id is not None})
    # Ingest takes the inbox's lock too, so no mail joins a thread while it is being removed.
    lock(*(f"inbox:{pk}" for pk in inbox_ids))
    # The order of these locks is explained in email_tools.threads.thread_state.
    if mail.model is OutboundMessage:
        ids = list(mail.values_list("pk", flat=True))
        # Deleting a mail also updates the copy that was sent in its place.
        rows = OutboundMessage.objects.filter(Q(pk__in=ids) | Q(repeats__in=ids))
        list(rows.select_for_update().order_by("pk").values_list("pk"))
    locked = thread_state.lock({thread.uid for thread in affected})
    lock(unread.REMOVAL)
    uids = list(mail.values_list("uid", flat=True))
    erase_mail(uids)
    if mail.model is OutboundMessage:
        MailboxJob.objects.filter(mail_uid__in=uids).delete()
    mail.only("pk").delete()
    for thread in thread_contents.delete_empty({thread.uid for thread in affected}, locked):
        status = thread.status
        thread_state.rebuild(thread)
        if keep_status and thread.status != status:
            Thread.objects.filter(pk=thread.pk).update(status=status)


def delete_and_remember(messages: QuerySet[Message]) -> None:
    """Delete received mail but keep its identities, so that the same mail is not stored again."""
    pairs = identities.present_identities(messages)
    delete_mail(messages)
    Pruned.objects.bulk_create(
        [Pruned(inbox_id=pk, identity=identity) for pk, identity in pairs], ignore_conflicts=True
    )


def delete_received(messages: QuerySet[Message], *, remember: bool = False) -> None:
    for some in _split(messages, "size"):
        with short_transaction():
            if remember:
                delete_and_remember(some)
            else:
                delete_mail(some)


def delete_sent(mail: QuerySet[OutboundMessage], *, wait: bool, keep_status: bool = False) -> None:
    """Delete sent mail, except what a worker is handing to a provider. With `wait`, raise NotYet for that.

    The worker must still find the mail, to log that it was sent and to suppress a refused address.
    """
    in_flight = Q(status=Status.SENDING, due_at__gt=timezone.now())
    for some in _split(mail, "file_bytes"):
        with short_transaction():
            delete_mail(some.exclude(in_flight), keep_status=keep_status)
    if wait and mail.exists():
        raise NotYet


def _split(mail: QuerySet[Any], size_column: str) -> Iterator[QuerySet[Any]]:
    """Split a batch into parts that each take about a tenth of a second to delete."""
    rows = list(mail.order_by("thread_id").values_list("pk", "thread_id", size_column))
    remaining_threads = _threads_with_other_mail(mail) if rows else set()
    ids: list[int] = []
    total = 0
    for pk, thread_id, size in rows:
        cost = 1 + size // _BYTES_PER_COST + (_COST_OF_THREAD if thread_id in remaining_threads else 0)
        remaining_threads.discard(thread_id)
        if ids and total + cost > _COST_PER_TRANSACTION:
            yield mail.model.objects.filter(pk__in=ids)
            ids, total = [], 0
        ids.append(pk)
        total += cost
    if ids:
        yield mail.model.objects.filter(pk__in=ids)


def _threads_with_other_mail(mail: QuerySet[Any]) -> set[UUID]:
    others = Q()
    for model in (Message, OutboundMessage):
        in_thread = model.objects.filter(thread_id=OuterRef("uid"))
        others |= Q(Exists(in_thread.exclude(pk__in=mail.values("pk")) if model is mail.model else in_thread))
    return set(Thread.objects.filter(others, uid__in=mail.values("thread_id")).values_list("uid", flat=True))
