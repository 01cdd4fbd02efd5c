"""The order of received mail, which is by `received_at` and then by id.

A higher id means only that a mail was stored later. Backfilled mail has the time at which the mailbox
received it, and may be stored long after mail that is newer.
"""

from collections.abc import Collection
from datetime import datetime

from django.db import connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from inboxes.models import Message
from inboxes.models.message import IN_LISTS
from integrations.models import Agent


def key(message: Message) -> tuple[datetime, int]:
    """Return a key that sorts mail from oldest to newest."""
    return message.received_at, message.pk


def backfill_time(arrived: datetime, uid: int, now: datetime) -> datetime:
    """Return the `received_at` of a backfilled mail. It is never in the future.

    IMAP gives whole seconds, and mail of the same second is ordered by UID. The microseconds hold the UID,
    so that the order does not depend on which of these mails is stored first.
    """
    return min(arrived.replace(microsecond=uid % 1_000_000), now)


# Lists. Each query has the aliases `listed_at` and `listed_id`, for the columns whose index gives its order.


def newest_first(messages: QuerySet[Message]) -> QuerySet[Message]:
    """Return the messages as a list, newest first."""
    return _sorted_by(messages.filter(IN_LISTS), "received_at", "pk")


def newest_unread_first(messages: QuerySet[Message], agent: Agent) -> QuerySet[Message]:
    """Return a list of the messages that the agent has not read. Call `unread.catch_up` before this."""
    return _sorted_by(messages.filter(unread__agent=agent), "unread__received_at", "unread__message_id")


def _sorted_by(messages: QuerySet[Message], time: str, number: str) -> QuerySet[Message]:
    return messages.alias(listed_at=F(time), listed_id=F(number)).order_by("-listed_at", "-listed_id")


def since(listed: QuerySet[Message], time: datetime) -> QuerySet[Message]:
    """Keep the mail of a list that was received at or after this time."""
    return listed.filter(Q(listed_at__gte=time))


def before(listed: QuerySet[Message], time: datetime) -> QuerySet[Message]:
    """Keep the mail of a list that was received before this time."""
    return listed.filter(Q(listed_at__lt=time))


def following(listed: QuerySet[Message], last: Message) -> QuerySet[Message]:
    """Keep the mail of a list that comes after this one, and so is older."""
    time = last.received_at
    return listed.filter(Q(listed_at__lte=time), Q(listed_at__lt=time) | Q(listed_id__lt=last.pk))


def among(listed: QuerySet[Message], ids: Collection[int]) -> QuerySet[Message]:
    """Keep the mail of a list that has one of a few ids. The database looks each of them up."""
    if connection.vendor != "sqlite":
        return listed.filter(pk__in=ids)
    # With a placeholder for each id, every number of ids would be another large statement, and each
    # connection caches its statements.
    wanted = Message.objects.filter(pk__in=RawSQL("SELECT value FROM json_each(%s)", [str(list(ids))]))
    # SQLite prefers an index that gives the order, and would read the whole inbox if it saw the filters.
    return _sorted_by(wanted.filter(Exists(listed.filter(pk=OuterRef("pk")))), "received_at", "pk")


# The mail of one thread.


def newest_id(messages: QuerySet[Message]) -> int | None:
    """Return the id of the newest of these mails."""
    # With ORDER BY and LIMIT 1, the database may prefer to walk the whole inbox.
    keys = list(messages.values_list("received_at", "pk"))
    return max(keys)[1] if keys else None


def later_than(message_id: int) -> Q:
    """Return a filter for the mail of the same inbox that arrived after this one.

    Mail that was stored later and is not backfilled always counts, so that a wrong clock cannot hide it. If
    there is no mail with this id, the ids alone decide.
    """
    stored_later = Q(pk__gt=message_id)
    found = Message.objects.filter(pk=message_id).values_list("received_at", "backfilled").first()
    if found is None:
        return stored_later
    time, backfilled = found
    # With `received_at__gt`, the database might choose the index on the time, and read all newer mail.
    received_later = ~Q(received_at__lte=time) | (Q(received_at=time) & stored_later)
    is_new = Q(backfilled=None)
    by_id = is_new & stored_later
    return by_id | (received_later if backfilled else ~is_new & received_later)


def up_to(message_id: int) -> Q:
    """Return a filter for this mail, and the mail of the same inbox that arrived before it."""
    return ~later_than(message_id)
