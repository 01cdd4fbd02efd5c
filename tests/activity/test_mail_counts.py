"""The stored counts behind the front page's chart always agree with the log."""

import random
from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest
from django.utils import timezone

from activity import mail_counts
from activity.models import Activity, MailCount

pytestmark = pytest.mark.every_database


def test_the_counts_are_exact_before_between_and_after_updates(database, monkeypatch):
    monkeypatch.setattr(mail_counts, "_BATCH_SIZE", 40)
    chance, now = random.Random(1), timezone.now()
    # Days that start at a quarter past, as Nepal's do in UTC.
    end = now.replace(minute=15, second=0, microsecond=0) + timedelta(hours=1)
    midnights = [end - timedelta(days=ago) for ago in range(14, -1, -1)]

    def expected(entries):
        counted = [entry for entry in entries if entry.type in mail_counts.COUNTED_TYPES]
        return [
            Counter(e.type for e in counted if start <= e.at < stop) for start, stop in pairwise(midnights)
        ]

    for oldest_hours in (400, 400, 3, 0.01):
        Activity.objects.bulk_create(
            Activity(
                type=chance.choice([*mail_counts.COUNTED_TYPES, "email.queued"]),
                at=now - timedelta(hours=chance.uniform(0, oldest_hours)),
                **{chance.choice(["agent_id", "inbox_id"]): chance.randint(1, 3)},
            )
            for _ in range(150)
        )
        entries = list(Activity.objects.all())
        own = [entry for entry in entries if entry.agent_id in (1, 2) or entry.inbox_id == 3]
        for _ in range(2):
            assert mail_counts.per_day(midnights) == expected(entries)
            assert mail_counts.per_day(midnights, [1, 2], [3]) == expected(own)
            assert mail_counts.per_day(midnights, [], []) == expected([])
            mail_counts.update()
    # What has settled is counted, and what may still have uncommitted neighbours is not.
    assert 400 < MailCount.objects.latest("last_entry_id").last_entry_id - entries[0].pk < 450
