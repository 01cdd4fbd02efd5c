"""Finds the first threads that have a mail which matches a search.

The search index gives mail, newest first. Threads are listed by their latest activity, so an old mail that
matches can belong to the first thread. Collecting every match would be slow for a common word. So this takes
the newest matches, and then looks for older ones only in the threads that could be on the page.
"""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import QuerySet

from email_tools.thread_list.queries import ThreadQuery, position_of, threads_of
from inboxes import access, search
from inboxes.models import Message, Thread
from integrations.auth.credentials import Caller

# How many of the newest matches are taken for each thread that is wanted.
_MATCHES_PER_THREAD = 3
# If they do not fill the page, this many of each inbox's first threads are searched, and at last all of them.
_THREADS_SEARCHED = (200, 2000)


def first(caller: Caller, query: ThreadQuery, text: str, count: int) -> list[Thread]:
    agent = caller.agent
    inbox_ids = [inbox_id for inbox_id in query.filters.inbox_ids if inbox_id]
    messages = access.messages(caller).filter(inbox_id__in=inbox_ids)
    wanted = count * _MATCHES_PER_THREAD
    newest_first = messages.only("inbox_id", "thread_id").order_by("-pk")
    matches = search.newest_matches(newest_first, text, agent, agent.zone, count=wanted)
    known = threads_of(matches)
    found = query.filter(pk__in=known).first(count)
    if len(matches) < wanted:
        return found

    with search.time_limit():
        for time in _times_to_search_from(query, inbox_ids, found, count):
            recent = query.filter(last_activity_at__gte=time)
            ids = [pk for inbox_id in inbox_ids for pk in _older_mail(recent, inbox_id, matches[-1])]
            older = search.matching(Message.objects.filter(pk__in=ids), text, agent, agent.zone)
            found = recent.filter(pk__in=known + threads_of(older)).first(count)
            if len(found) == count:
                return found
        found = []
        for inbox_id in inbox_ids:
            matching = search.matching(messages.filter(inbox_id=inbox_id), text, agent, agent.zone)
            found += query.in_inbox(inbox_id).filter(uid__in=matching.values("thread_id"))[:count]
        return sorted(found, key=position_of, reverse=True)[:count]


def _times_to_search_from(
    query: ThreadQuery, inbox_ids: list[int], found: list[Thread], count: int
) -> Iterator[datetime]:
    """Yield ever earlier times, in the hope that the threads active since then fill the page."""
    if len(found) == count:
        yield position_of(found[-1]).activity_at


def _older_mail(query: ThreadQuery, inbox_id: int, than: Message) -> QuerySet[Message, int]:
    uids = query.in_inbox(inbox_id).order_by().values("uid")
    return Message.objects.filter(thread_id__in=uids, inbox_id=inbox_id, pk__lt=than.pk).values_list(
        "pk", flat=True
    )
