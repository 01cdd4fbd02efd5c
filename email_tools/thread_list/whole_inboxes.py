"""Lists threads for a caller that may read all the mail in its agent's inboxes."""

from dataclasses import replace

from django.db.models import Exists, OuterRef, Q

from email_tools import access
from email_tools.models import OutboundMessage
from email_tools.thread_list import searching
from email_tools.thread_list.queries import ThreadQuery, position_of, threads_of
from email_tools.thread_list.types import Filters, Listed
from email_tools.threads import thread_addresses, thread_outline
from inboxes import unread
from inboxes.models import Message, Thread, Unread
from integrations.auth.credentials import Caller

# With up to this many unread mails, their threads are looked up by id. With more, it is faster to go through
# the threads in list order, because a match comes soon.
_FEW_UNREAD = 500


def latest(caller: Caller, filters: Filters, count: int) -> list[Listed]:
    query = ThreadQuery(Thread.objects.all(), caller.agent.pk, filters)
    if filters.address:
        threads = thread_addresses.matching(query.threads, caller.agent.pk, filters.address)
        query = replace(
            query, threads=threads, by_id=thread_addresses.is_rare(caller.agent.pk, filters.address)
        )
    if filters.unread_only:
        query = _with_unread_mail(query, caller)

    listed: list[Listed] = []
    while missing := count - len(listed):
        found = (
            searching.first(caller, query, filters.search, missing)
            if filters.search
            else query.first(missing)
        )
        # This leaves out a thread that has only another agent's mail, so that more may be needed.
        listed += [Listed(position_of(one.thread), one) for one in thread_outline.outlines(caller, found)]
        if len(found) < missing:
            break
        query = replace(query, filters=replace(filters, after=position_of(found[-1])))
    return listed


def _with_unread_mail(query: ThreadQuery, caller: Caller) -> ThreadQuery:
    unread.catch_up(caller.agent)
    rows = Unread.objects.filter(agent=caller.agent)
    # A copy of mail that the caller sees is not shown in its thread, so it does not make the thread unread.
    is_own = Exists(access.readable_of(caller, OutboundMessage.objects.filter(uid=OuterRef("copy_of"))))
    shown = Message.objects.filter(Q(copy_of=None) | ~is_own)
    ids = list(rows.values_list("message_id", flat=True)[: _FEW_UNREAD + 1])
    if len(ids) <= _FEW_UNREAD:
        return query.among(threads_of(shown.filter(pk__in=ids).only("inbox_id", "thread_id")))
    in_thread = shown.filter(inbox=OuterRef("inbox"), thread_id=OuterRef("uid"))
    has_unread = Exists(in_thread.filter(Exists(rows.filter(message=OuterRef("pk")))))
    return replace(query, threads=query.threads.filter(has_unread))
