"""Narrows received mail to one sender or one domain."""

from django.db import connection
from django.db.models import QuerySet

from inboxes import order
from inboxes.models import Message
from integrations.lib import address_filter

# A sender or domain with at most this many mails is rare enough to list their ids.
FEW = 2000


def matching(messages: QuerySet[Message], wanted: str) -> QuerySet[Message]:
    """Keep the mail of a list (see inboxes.order) that is from `wanted`, which is an address or "@domain"."""
    condition = address_filter.condition("sender", wanted)
    if connection.vendor == "sqlite":
        # SQLite prefers an index that gives the order, so it would read the whole inbox for a rare sender.
        ids = list(Message.objects.filter(condition).values_list("pk", flat=True)[: FEW + 1])
        if len(ids) <= FEW:
            return order.among(messages, ids)
    return messages.filter(condition)
