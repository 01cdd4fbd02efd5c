"""Deletes mail and other rows in small batches, so that no other work waits long for a lock.

Retention and the admin's inbox page both use this. It is in this app because a thread holds sent mail too.
"""

import time
from collections.abc import Callable
from typing import Any

from django.db import connection, transaction
from django.db.models import Q, QuerySet

from activity.erasure import erase_mail
from email_tools import thread_state, threads
from email_tools.models import OutboundMessage
from inboxes import unread
from inboxes.models import Inbox, Message
from inboxes.threads import ThreadRef
from integrations.lib.db import lock
from integrations.queue.dispatcher import stopping

BATCH = 200


def delete_in_batches(
    rows: QuerySet[Any], remove: Callable[[QuerySet[Any]], object] = QuerySet.delete
) -> int:
    """Pass the rows to `remove`, one batch per transaction, and return their number. Stops at shutdown."""
    count = 0
    while not stopping.is_set() and (ids := list(rows.values_list("pk", flat=True)[:BATCH])):
        with transaction.atomic():
            remove(rows.filter(pk__in=ids).order_by().only("pk"))
        count += len(ids)
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(0.05)  # SQLite has one writer at a time, so leave a gap for the others.
    return count


def empty_inbox(inbox: Inbox) -> None:
    """Delete all received mail of an inbox."""
    delete_in_batches(Message.objects.filter(inbox=inbox), delete_mail)


def delete_mail(mail: QuerySet[Any]) -> None:
    """Delete sent or received mail, its text in the log and in webhooks, and the threads left empty."""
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
    erase_mail(list(mail.values_list("uid", flat=True)))
    mail.delete()
    for thread in threads.delete_empty({thread.uid for thread in affected}, locked):
        thread_state.rebuild(thread)
