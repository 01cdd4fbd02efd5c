"""Loads enough of a thread's mail to describe it or to show one page, however long the thread is.

A short thread is loaded whole. Of a long one, only the mail at its two ends or on the page is loaded.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet

from email_tools import access
from email_tools.models import NOT_SHOWN, OutboundMessage
from email_tools.threads import conversation, thread_access, thread_contents
from email_tools.threads.conversation import Mail
from inboxes import access as inbound_access
from inboxes import unread
from inboxes.models import Message, Thread
from inboxes.threads import ThreadRef
from integrations.auth.credentials import Caller

# A thread with more mails than this is long.
MAX_WHOLE = 100
# How many received mails, and how many sent ones, are loaded at each end of a long thread.
_AT_EACH_END = 10


@dataclass(frozen=True)
class Outline:
    """The mail of a thread that one caller may read."""

    thread: Thread
    # Oldest first, without texts and attachments. Never empty. In a long thread, the middle is missing.
    mails: list[Mail]
    count: int
    unread: bool

    @property
    def is_whole(self) -> bool:
        return self.count == len(self.mails)

    @property
    def latest_at(self) -> datetime:
        return max(map(conversation.stored_at, self.mails))


@dataclass(frozen=True)
class Page:
    # Oldest first, without texts and attachments.
    mails: list[Mail]
    # The mail to pass to `page` for the page before this one, or None if there is no earlier mail.
    continues_before: Mail | None


def outlines(caller: Caller, wanted: Sequence[Thread]) -> list[Outline]:
    """Return the outlines of these threads, in their order. A thread with no readable mail is left out."""
    sizes = _sizes(caller, wanted)
    short = thread_access.readable_mail(caller, [one for one in wanted if sizes[one.pk] <= MAX_WHOLE])
    found = []
    for thread in wanted:
        if thread.pk in short:
            mails = short[thread.pk]
            outline = Outline(thread, mails, len(mails), any(getattr(m, "is_unread", False) for m in mails))
        else:
            outline = _ends(caller, thread)
        if outline.mails:
            found.append(outline)
    return found


def page(caller: Caller, outline: Outline, before: Mail | None, size: int) -> Page | None:
    """Return the latest mails, or those before a mail. Return None if that mail is not in the thread."""
    if outline.is_whole:
        if before and before not in outline.mails:
            return None
        earlier = outline.mails[: outline.mails.index(before)] if before else outline.mails
        return Page(earlier[-size:], earlier[-size] if len(earlier) > size else None)

    # A long thread is cut into pages in the order of arrival, which needs no other mail than the page's.
    received, sent = _rows(caller, outline.thread)
    if before:
        if not (received if isinstance(before, Message) else sent).filter(pk=before.pk).exists():
            return None
        received, sent = _arrived_before(before, received, sent)
    latest: list[Mail] = [*received.reverse()[: size + 1], *sent.reverse()[: size + 1]]
    latest.sort(key=conversation.arrival)
    return Page(conversation.in_order(latest[-size:]), latest[-size] if len(latest) > size else None)


def _sizes(caller: Caller, wanted: Sequence[Thread]) -> dict[int, int]:
    """Return about how many mails each thread has, by its primary key."""
    uids = {thread.uid for thread in wanted}
    received = inbound_access.thread_mail(caller).filter(thread_id__in=uids)
    counts = received.values_list("inbox_id", "thread_id").annotate(Count("pk"))
    theirs = Counter({ThreadRef(inbox_id, uid): count for inbox_id, uid, count in counts})
    ours = {}
    # Mail to other people must have no effect on what a subscriber is shown.
    if not thread_access.is_restricted(caller):
        sent = OutboundMessage.objects.filter(thread_id__in=uids)
        ours = dict(sent.values_list("thread_id").annotate(Count("pk")))
    return {one.pk: theirs[ThreadRef(one.inbox_id, one.uid)] + ours.get(one.uid, 0) for one in wanted}


def _rows(caller: Caller, thread: Thread) -> tuple[QuerySet[Message], QuerySet[OutboundMessage]]:
    """Return queries for the received and the sent mail that the caller may read, each oldest first."""
    if thread.inbox_id is None or thread_access.is_restricted(caller):
        sent = thread_contents.written_in(ThreadRef(thread.inbox_id, thread.uid), caller.agent.pk)
    else:
        sent = thread_contents.shown_in(thread.inbox_id, thread.uid)
    sent = access.readable_of(caller, sent.exclude(NOT_SHOWN))
    received = inbound_access.thread_mail(caller).filter(inbox_id=thread.inbox_id or 0, thread_id=thread.uid)
    # A copy of our own mail stands in for it only where the caller cannot see the original.
    received = received.filter(Q(copy_of=None) | ~Q(copy_of__in=sent.values("uid")))
    return (
        received.only(*thread_access.OUTLINE_FIELDS).order_by("received_at", "pk"),
        sent.defer("text", "headers").order_by("created_at", "pk"),
    )


def _ends(caller: Caller, thread: Thread) -> Outline:
    received, sent = _rows(caller, thread)
    received_ids, sent_ids = (list(rows.values_list("pk", flat=True)) for rows in (received, sent))
    mails: list[Mail] = [
        *Message.objects.filter(pk__in=_at_ends(received_ids)).only(*thread_access.OUTLINE_FIELDS),
        *OutboundMessage.objects.filter(pk__in=_at_ends(sent_ids)).defer("text", "html", "headers"),
    ]
    has_unread = received.filter(unread.is_unread(caller.agent)).exists()
    return Outline(thread, conversation.in_order(mails), len(received_ids) + len(sent_ids), has_unread)


def _at_ends(ids: list[int]) -> list[int]:
    return ids[:_AT_EACH_END] + ids[-_AT_EACH_END:]


def _arrived_before(
    mail: Mail, received: QuerySet[Message], sent: QuerySet[OutboundMessage]
) -> tuple[QuerySet[Message], QuerySet[OutboundMessage]]:
    """Keep the mail that `conversation.arrival` sorts before this one."""
    time = conversation.stored_at(mail)
    if isinstance(mail, Message):
        received = received.exclude(received_at=time, pk__gte=mail.pk)
        sent = sent.exclude(created_at=time)
    else:
        sent = sent.exclude(created_at=time, pk__gte=mail.pk)
    # With `filter`, the database might choose the index on the time, and read the mail of all threads.
    return received.exclude(received_at__gt=time), sent.exclude(created_at__gt=time)
