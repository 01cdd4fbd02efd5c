"""SQLite has no statistics, so the way in which a query is written decides whether it reads every thread."""

import pytest
from django.db import connection
from django.utils import timezone

from email_tools.claims import queue
from inboxes import labels
from inboxes.ingest import Incoming, ingest
from inboxes.models import Thread
from tests.support.calls import mail


@pytest.mark.parametrize(
    ("filters", "indexes"),
    [
        ({}, ["thread_queue (", "thread_queue_several_mails ("]),
        ({"verified_only": True}, ["thread_queue_verified (", "thread_queue_several_mails ("]),
        ({"label_key": "bug"}, ["INTEGER PRIMARY KEY"]),
    ],
)
def test_each_query_uses_the_index_that_was_made_for_it(new_agent, filters, indexes):
    since, agent = timezone.now(), new_agent(inbox={"labels": ["bug"]})
    ingest(agent.inbox, [Incoming(mail()) for _ in range(30)])
    for thread in Thread.objects.all():
        labels.add(thread, ["bug"])
    parts = queue._indexed_parts(queue.Wanted((agent.inbox.pk,), since, **filters), agent.inbox.pk)
    for part, index in zip(parts, indexes, strict=True):
        # PostgreSQL goes by statistics, and rightly uses no index for so few rows.
        assert connection.vendor != "sqlite" or index in part.values_list("open_since", "pk")[:20].explain()
    assert sum(part.count() for part in parts) == (0 if "verified_only" in filters else 30)
