"""Counts log entries per day for the front page's chart, without reading millions of them each time.

A task adds new entries to `MailCount`, by quarter of an hour, because every time zone's day starts on one.
A reader adds the entries that the task has not reached yet, so the result is always exact.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from django.db import transaction
from django.db.models import Count, Max, Min, Q, Sum
from django.utils import timezone

from activity.models import Activity, MailCount
from integrations.lib.db import lock

COUNTED_TYPES = ("email.sent", "message.received", "email.bounced", "email.refused")
KEEP_FOR = timedelta(days=15)
# On PostgreSQL an entry can be committed after one with a higher id. By this age, all have been.
SETTLED_AFTER = timedelta(minutes=2)
_BATCH_SIZE = 10_000
_EVERYONE = "all"

Key = tuple[str, datetime, str]


def per_day(
    midnights: Sequence[datetime],
    agent_ids: Collection[int] | None = None,
    inbox_ids: Collection[int] = (),
) -> list[Counter[str]]:
    """Count the entries of each type from each midnight to the next. With `agent_ids`, count only those of
    these agents and inboxes.
    """
    if agent_ids is None:
        scopes, parts = [_EVERYONE], [Q()]
    else:
        scopes = [*(f"agent:{pk}" for pk in agent_ids), *(f"inbox:{pk}" for pk in inbox_ids)]
        parts = [Q(agent_id__in=agent_ids), Q(inbox_id__in=inbox_ids)]
    while True:
        counted_up_to = _counted_up_to()
        days = _stored_counts(midnights, scopes)
        if counted_up_to == _counted_up_to():  # Otherwise the task has added a batch meanwhile.
            break
    rest, oldest = Activity.objects.all(), midnights[0]
    if counted_up_to:
        rest = rest.filter(pk__gt=counted_up_to)
        oldest = rest.aggregate(oldest=Min("at"))["oldest"] or midnights[-1]
    for counts, (start, end) in zip(days, pairwise(midnights), strict=True):
        if oldest < end:
            of_day = rest.filter(type__in=COUNTED_TYPES, at__gte=max(start, oldest), at__lt=end)
            for part in parts:
                counts.update(dict(of_day.filter(part).values_list("type").annotate(count=Count("*"))))
    return days


def _stored_counts(midnights: Sequence[datetime], scopes: list[str]) -> list[Counter[str]]:
    rows = MailCount.objects.filter(scope__in=scopes).values_list("type")
    return [
        Counter(dict(rows.filter(quarter__gte=start, quarter__lt=end).annotate(total=Sum("count"))))
        for start, end in pairwise(midnights)
    ]


def _counted_up_to() -> int:
    return MailCount.objects.aggregate(last=Max("last_entry_id"))["last"] or 0


def update() -> None:
    """Add the entries that have not been counted yet, and drop counts that no chart shows any more."""
    now = timezone.now()
    since = now - KEEP_FOR
    MailCount.objects.filter(quarter__lt=since).delete()
    if not Activity.objects.filter(type__in=COUNTED_TYPES, at__gte=since).exists():
        return
    settled = Activity.objects.filter(at__lt=now - SETTLED_AFTER).order_by("-pk")
    newest = settled.values_list("pk", flat=True).first() or 0
    position = stored_position = _counted_up_to()
    while position < newest:
        end = min(position + _BATCH_SIZE, newest)
        if counts := _count_entries(position, end, since):
            with transaction.atomic():
                lock("mail_counts")
                if _counted_up_to() != stored_position:
                    return  # Another worker is at it.
                _add(counts, end)
            stored_position = end
        position = end


def _count_entries(after: int, up_to: int, since: datetime) -> Counter[Key]:
    counts: Counter[Key] = Counter()
    # Filtered here, or the database might read the index on type and time in place of this range of ids.
    entries = Activity.objects.filter(pk__gt=after, pk__lte=up_to)
    for type, at, agent_id, inbox_id in entries.values_list("type", "at", "agent_id", "inbox_id"):
        if type in COUNTED_TYPES and at >= since:
            quarter = at.replace(minute=at.minute - at.minute % 15, second=0, microsecond=0)
            counts[_EVERYONE, quarter, type] += 1
            if agent_id:
                counts[f"agent:{agent_id}", quarter, type] += 1
            if inbox_id:
                counts[f"inbox:{inbox_id}", quarter, type] += 1
    return counts


def _add(counts: Counter[Key], last_entry_id: int) -> None:
    stored = MailCount.objects.filter(quarter__in={quarter for _, quarter, _ in counts})
    before = {(row.scope, row.quarter, row.type): row.count for row in stored}
    rows = [
        MailCount(
            scope=scope,
            quarter=quarter,
            type=type,
            count=before.get((scope, quarter, type), 0) + count,
            last_entry_id=last_entry_id,
        )
        for (scope, quarter, type), count in counts.items()
    ]
    MailCount.objects.bulk_create(
        rows,
        batch_size=500,
        update_conflicts=True,
        unique_fields=["scope", "quarter", "type"],
        update_fields=["count", "last_entry_id"],
    )
