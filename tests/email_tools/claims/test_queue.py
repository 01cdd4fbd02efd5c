"""SQLite has no statistics, so the way in which a query is written decides whether it reads every thread."""

import random
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from email_tools.claims import queue
from inboxes import labels
from inboxes.ingest import Incoming, ingest
from inboxes.models import Thread
from tests.support.calls import mail

pytestmark = pytest.mark.every_database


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


@pytest.fixture
def inboxes(new_agent):
    return [new_agent(inbox={"labels": ["bug"]}).inbox for _ in range(5)]


def test_inboxes_without_work_cost_one_query_together(inboxes, django_assert_num_queries):
    wanted = queue.Wanted(tuple(inbox.pk for inbox in inboxes), timezone.now())
    with django_assert_num_queries(1) as captured:
        assert queue.oldest(wanted, 20) == []
    if connection.vendor == "sqlite":
        plan = str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {captured[0]['sql']}").fetchall())
        assert "thread_queue (" in plan and "thread_queue_several_mails (" in plan


@pytest.mark.parametrize("label", [None, "bug"])
def test_the_oldest_threads_of_several_inboxes_come_in_order(inboxes, label):
    rng, now = random.Random(1), timezone.now()
    for inbox in inboxes[1:]:
        ingest(inbox, [Incoming(mail()) for _ in range(3)])
    threads = list(Thread.objects.order_by("pk"))
    labelled = threads[::4]
    for thread in labelled:
        labels.add(thread, ["bug"])
    wanted = queue.Wanted(tuple(inbox.pk for inbox in inboxes), now - timedelta(hours=6), label)
    for _ in range(10):
        rng.shuffle(threads)
        # Half of them were opened before `since`, and have been written to again.
        for age, thread in enumerate(reversed(threads), start=1):
            Thread.objects.filter(pk=thread.pk).update(open_since=now - timedelta(hours=age))
        expected = [thread.pk for thread in threads if label is None or thread in labelled]
        for limit in (1, 2, 20):
            assert queue.oldest(wanted, limit) == expected[:limit]
