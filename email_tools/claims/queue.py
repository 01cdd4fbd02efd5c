"""Finds the threads that can be claimed. Nothing here writes or locks.

The queries read partial indexes of `Thread`, which leave out the threads that are answered, automated,
backfilled or given up. Their cost therefore does not grow with the stored mail.
"""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from inboxes.models import Inbox, Thread, ThreadLabel

DEFAULT_SINCE_DAYS = 3
# If a label is on at most this many recent threads, they are looked up by id. If it is on more, it is faster
# to go through the queue, because a match comes soon.
_MAX_LISTED_MATCHES = 500
# This equals `open_since`, but no index has it. Using it keeps the database from choosing the index on
# `open_since` for its order, and then reading every thread in it.
_OPENED = Coalesce("open_since", "unanswered_at")


@dataclass(frozen=True)
class Wanted:
    """The threads that a caller asks for."""

    inbox_ids: tuple[int, ...]
    since: datetime
    # In the form of `inboxes.fields.label_key`.
    label_key: str | None = None
    verified_only: bool = False


def _not_leased(now: datetime | Now) -> Q:
    return Q(claimed_until=None) | Q(claimed_until__lte=now)


def claimable(wanted: Wanted) -> QuerySet[Thread]:
    """Return the threads of any inbox that pass the other filters and can be claimed now."""
    threads = Thread.objects.filter(
        _not_leased(timezone.now()),  # The clock by which the lease's token expires.
        given_up_mail_id=None,
        unanswered_at__gte=wanted.since,
    )
    if wanted.verified_only:
        threads = threads.filter(unanswered_verified__isnull=False)
    if wanted.label_key is None:
        return threads
    return threads.filter(Exists(ThreadLabel.objects.filter(thread=OuterRef("pk"), key=wanted.label_key)))


def oldest(wanted: Wanted, limit: int) -> list[int]:
    """Return the primary keys of the claimable threads that have been open longest, oldest first."""
    found: list[tuple[datetime | None, int]] = []
    for inbox_id in _inboxes_to_search(wanted, limit):
        for part in _indexed_parts(wanted, inbox_id):
            found += part.values_list("open_since", "pk")[:limit]
    return [pk for _, pk in sorted(found)[:limit]]


def _inboxes_to_search(wanted: Wanted, limit: int) -> list[int]:
    """Return the inboxes that may have one of the `limit` oldest threads, with at most one query.

    Waiting workers look every second, so an inbox without work must not cost queries of its own.
    """
    if len(wanted.inbox_ids) == 1:
        return list(wanted.inbox_ids)
    # The label is left out, because these indexes cannot find it without reading the whole queue.
    threads = claimable(replace(wanted, label_key=None)).filter(inbox=OuterRef("pk"))
    recent, older = (Subquery(part.values("open_since")[:1]) for part in _split_by_age(threads, wanted.since))
    inboxes = Inbox.objects.filter(pk__in=wanted.inbox_ids).order_by()
    rows = inboxes.annotate(first=Coalesce(older, recent)).values_list("first", "pk")
    ids = [pk for _, pk in sorted(row for row in rows if row[0] is not None)]
    return ids[:limit] if wanted.label_key is None else ids


def count(wanted: Wanted) -> int:
    return sum(part.count() for inbox_id in wanted.inbox_ids for part in _indexed_parts(wanted, inbox_id))


def count_by_inbox(since: datetime) -> Counter[int]:
    """Count the claimable threads of every inbox, with two queries however many inboxes there are."""
    # Naming the inboxes lets the database skip each one's older threads in the indexes.
    threads = claimable(Wanted((), since)).filter(inbox__in=Inbox.objects.values("pk"))
    counts = Counter[int]()
    for part in _split_by_age(threads, since):
        counts.update(dict(part.order_by().values_list("inbox").annotate(count=Count("*"))))
    return counts


def _indexed_parts(wanted: Wanted, inbox_id: int) -> list[QuerySet[Thread]]:
    """Split an inbox's claimable threads into sorted parts that can each be found through one index."""
    threads = claimable(wanted)
    if wanted.label_key is not None:
        labelled = ThreadLabel.objects.filter(
            key=wanted.label_key, inbox_id=inbox_id, last_activity_at__gte=wanted.since
        )
        ids = list(labelled.values_list("thread_id", flat=True)[: _MAX_LISTED_MATCHES + 1])
        if len(ids) <= _MAX_LISTED_MATCHES:
            # These are all in the inbox. If the query said so, SQLite would go through the whole inbox.
            return [threads.filter(pk__in=ids).order_by(_OPENED, "pk")]
    return _split_by_age(threads.filter(inbox_id=inbox_id), wanted.since)


def _split_by_age(threads: QuerySet[Thread], since: datetime) -> list[QuerySet[Thread]]:
    threads = threads.alias(opened=_OPENED)
    opened_recently = threads.filter(open_since__gte=since)
    written_to_again = threads.filter(opened__lt=since, open_since__lt=F("unanswered_at"))
    return [opened_recently.order_by("open_since", "pk"), written_to_again.order_by("opened", "pk")]


def given_up() -> QuerySet[Thread]:
    """Return the threads whose mail is still unanswered after its last claim has ended."""
    return Thread.objects.filter(_not_leased(Now()), given_up_mail_id__isnull=False)
