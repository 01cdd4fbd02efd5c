"""Queries the threads of whole inboxes in list order, from the indexes that hold them in that order."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import F, FilteredRelation, Q, QuerySet

from email_tools.thread_list.types import Filters, Position
from inboxes.models import Message, Thread


def position_of(thread: Thread) -> Position:
    assert thread.last_activity_at
    return Position(thread.last_activity_at, 0, thread.pk)


def threads_of(messages: Iterable[Message]) -> list[int]:
    """Return the primary keys of the threads that these messages are in."""
    wanted = {(message.inbox_id, message.thread_id) for message in messages}
    rows = Thread.objects.filter(uid__in={uid for _, uid in wanted}).values_list("pk", "inbox_id", "uid")
    return [pk for pk, inbox_id, uid in rows if (inbox_id, uid) in wanted]


@dataclass(frozen=True)
class ThreadQuery:
    """Some threads, to be narrowed by the status, label, times and inboxes of the filters."""

    threads: QuerySet[Thread]
    agent_id: int
    filters: Filters
    # True if `threads` is narrowed to a few primary keys.
    by_id: bool = False

    @property
    def inbox_ids(self) -> list[int]:
        return [inbox_id for inbox_id in self.filters.inbox_ids if inbox_id]

    def active_since(self, time: datetime | None) -> "ThreadQuery":
        """Narrow the query to threads that were active at or after this time, if there is one."""
        return replace(self, filters=replace(self.filters, since=time)) if time else self

    def among(self, pks: list[int]) -> "ThreadQuery":
        return replace(self, threads=self.threads.filter(pk__in=pks), by_id=True)

    def first(self, count: int) -> list[Thread]:
        """Return the first threads. Each inbox is asked by itself, since no index orders several."""
        found: list[Thread] = []
        for inbox_id in self.filters.inbox_ids:
            # Once the page is full, only threads that would be on it are of interest.
            query = self.active_since(found[-1].last_activity_at) if len(found) == count else self
            found = sorted([*found, *query.in_inbox(inbox_id)[:count]], key=position_of, reverse=True)[:count]
        return found

    def in_inbox(self, inbox_id: int | None) -> QuerySet[Thread]:
        """Return one inbox's threads in list order or, for None, those that the agent started."""
        filters = self.filters
        column, value = (F("inbox_id"), inbox_id) if inbox_id else (F("agent_id"), self.agent_id)
        # The `+ 0` keeps the database from reading the whole inbox in order, to find a few given threads.
        threads = self.threads.alias(home=column + 0 if self.by_id else column).filter(home=value)
        if filters.status:
            threads = threads.filter(status=filters.status)
        if filters.automated is not None:
            threads = threads.filter(automated=filters.automated)

        time, pk = "last_activity_at", "pk"
        if filters.label:
            threads = threads.alias(label=FilteredRelation("labels", condition=Q(labels__key=filters.label)))
            threads = threads.filter(label__key=filters.label, label__inbox_id=inbox_id)
            time, pk = "label__last_activity_at", "label__thread_id"
        threads = threads.alias(time=F(time), tie=F(pk)).filter(time__isnull=False)
        if filters.since:
            threads = threads.filter(time__gte=filters.since)
        if filters.before:
            threads = threads.filter(time__lt=filters.before)
        if after := filters.after:
            threads = threads.filter(time__lte=after.activity_at)
            threads = threads.filter(Q(time__lt=after.activity_at) | Q(tie__lt=after.thread_pk))
        return threads.order_by("-time", "-tie")
