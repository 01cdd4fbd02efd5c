"""Finds the first threads that have a mail which matches a search.

The search index gives mail, newest first. Threads are listed by their latest activity, so an old mail that
matches can belong to the first thread. Collecting every match would be slow for a common word. So this takes
the newest matches, and then looks for older ones only in the threads that could be on the page.
"""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import F

from email_tools.thread_list import sent_search
from email_tools.thread_list.queries import ThreadQuery, position_of, threads_of
from inboxes import access, order, search
from inboxes.models import Message, Thread
from integrations.auth.credentials import Caller

# How many of the newest matches are taken for each thread that is wanted.
_MATCHES_PER_THREAD = 3
# If their threads do not fill the page, the first so many threads are searched, and at last all of them.
_THREADS_SEARCHED = (100, 1000)
# If the threads that could be on the page have more older mail than this, all mail is searched instead.
_MAX_OLDER_MAIL = 10_000


def first(caller: Caller, query: ThreadQuery, text: str, count: int) -> list[Thread]:
    agent, wanted = caller.agent, count * _MATCHES_PER_THREAD
    newest_first = order.newest_first(access.thread_mail(caller).filter(inbox_id__in=query.inbox_ids))
    newest_first = newest_first.only("inbox_id", "thread_id", "received_at")
    matches = search.newest_matches(newest_first, text, agent, agent.zone, count=wanted)
    known = threads_of(matches) + sent_search.matching_threads(caller, text)
    found = query.among(known).first(count)
    if len(matches) < wanted:  # There are no older matches.
        return found

    with search.time_limit():
        for time in [position_of(found[-1]).activity_at] if len(found) == count else _earlier_times(query):
            recent = query.active_since(time)
            ids = _older_mail(recent, matches[-1])
            if len(ids) > _MAX_OLDER_MAIL:
                break
            older = search.matching_among(Message.objects.filter(pk__in=ids), text, agent, agent.zone)
            more = threads_of(older.only("inbox_id", "thread_id"))
            if not set(more) <= set(known):
                found = query.among(known + more).first(count)
            if time is None or (len(found) == count and position_of(found[-1]).activity_at >= time):
                return found
        everywhere = {*found, *_among_all_matches(caller, query, text, count)}
    return sorted(everywhere, key=position_of, reverse=True)[:count]


def _earlier_times(query: ThreadQuery) -> Iterator[datetime | None]:
    """Yield ever earlier times from which to search the threads. None means that this is all of them."""
    for number in _THREADS_SEARCHED:
        times = [query.in_inbox(pk).values_list("last_activity_at", flat=True) for pk in query.inbox_ids]
        yield max(
            (time for in_inbox in times for time in in_inbox[number : number + 1] if time), default=None
        )


def _older_mail(query: ThreadQuery, oldest_match: Message) -> list[int]:
    """Return the primary keys of the mail in these threads that has not been searched yet."""
    ids: list[int] = []
    for inbox_id in query.inbox_ids:
        in_threads = Message.objects.filter(thread_id__in=query.in_inbox(inbox_id).order_by().values("uid"))
        # `+ 0` and `exclude` keep the database from reading all older mail, instead of these threads'.
        older = in_threads.alias(home=F("inbox_id") + 0).filter(home=inbox_id)
        older = older.exclude(received_at__gt=oldest_match.received_at)
        ids += older.values_list("pk", flat=True)[: _MAX_OLDER_MAIL + 1]
    return ids


def _among_all_matches(caller: Caller, query: ThreadQuery, text: str, count: int) -> list[Thread]:
    """Return the first threads of each inbox in which any received mail matches."""
    found: list[Thread] = []
    for inbox_id in query.inbox_ids:
        matches = search.matching(
            Message.objects.filter(inbox_id=inbox_id), text, caller.agent, caller.agent.zone
        )
        found += query.in_inbox(inbox_id).filter(uid__in=matches.values("thread_id"))[:count]
    return found
