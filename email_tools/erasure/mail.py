"""Deletes sent or received mail, with all that was made from it."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from activity.erasure import erase_mail
from email_tools import thread_state, threads
from email_tools.erasure.batches import NotYet, short_transaction
from email_tools.models import OutboundMessage, Status
from inboxes import identities, unread
from inboxes.models import MailboxJob, Message, Pruned, Thread
from inboxes.threads import ThreadRef
from integrations.lib.db import lock
from integrations.lib.http import MIB

# SQLite overwrites what it deletes, so a transaction takes longer with large mail.
_BYTES_PER_TRANSACTION = 16 * MIB


def delete_mail(mail: QuerySet[Any], *, keep_status: bool = False) -> None:
    """Delete sent or received mail, its text in the log and in webhooks, and the threads left empty.

    Call it in a transaction. With `keep_status`, the remaining threads keep the status that they have.
    """
    affected = {ThreadRef(*row) for row in mail.values_list("inbox_id", "thread_id")}
    inbox_ids = sorted({thread.inbox_id for thread in affected if thread.inbox_id is not None})
    # Ingest takes the inbox's lock too, so no mail joins a thread while it is being removed.
    lock(*(f"inbox:{pk}" for pk in inbox_ids))
    # The order of these locks is explained in email_tools.thread_state.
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
    for thread in threads.delete_empty({thread.uid for thread in affected}, locked):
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
    for some in _split_by_size(messages, "size"):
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
    for some in _split_by_size(mail, "file_bytes"):
        with short_transaction():
            delete_mail(some.exclude(in_flight), keep_status=keep_status)
    if wait and mail.exists():
        raise NotYet


def _split_by_size(mail: QuerySet[Any], column: str) -> Iterator[QuerySet[Any]]:
    ids: list[int] = []
    total = 0
    for pk, size in list(mail.values_list("pk", column)):
        if ids and total + size > _BYTES_PER_TRANSACTION:
            yield mail.model.objects.filter(pk__in=ids)
            ids, total = [], 0
        ids.append(pk)
        total += size
    if ids:
        yield mail.model.objects.filter(pk__in=ids)
