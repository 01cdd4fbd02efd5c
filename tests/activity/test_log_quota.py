from datetime import timedelta

import pytest
from django.utils import timezone

from activity.log import record
from activity.models import LogQuota
from activity.quota import ENTRIES_PER_HOUR
from tests.config.ops.test_metrics import scrape  # noqa: F401
from tests.support.inprocess import at_once, logged

pytestmark = pytest.mark.every_database


STRANGER = "stranger@example.net"


def test_a_flood_of_refusals_is_counted_but_not_all_logged(new_agent, scrape):  # noqa: F811
    agent, other = new_agent(), new_agent()
    for _ in range(ENTRIES_PER_HOUR + 10):
        assert agent.try_send(to=STRANGER).status_code == 403
    *plain, last = logged("email.refused")
    assert len(plain) == ENTRIES_PER_HOUR and not any("more_not_logged" in entry.data for entry in plain)
    assert last.data["more_not_logged"] and "not logged" in last.data["detail"]
    assert scrape()["refusals_total", agent.name, "recipient_not_allowed"] == ENTRIES_PER_HOUR + 10

    # The flood hides neither another kind of refusal nor another agent's.
    agent.try_send(subject="")
    other.try_send(to=STRANGER)
    assert len(logged("email.refused")) == ENTRIES_PER_HOUR + 3

    LogQuota.objects.update(hour_started_at=timezone.now() - timedelta(hours=1))
    agent.try_send(to=STRANGER)
    assert logged("email.refused")[-1].data["earlier_not_logged"] == 9


def test_the_limit_holds_for_parallel_calls(new_agent):
    agent = new_agent()
    at_once([lambda: [agent.try_send(to=STRANGER) for _ in range(8)]] * 4)
    assert (len(logged("email.refused")), LogQuota.objects.get().total) == (ENTRIES_PER_HOUR + 1, 32)


def test_a_mailbox_whose_error_keeps_changing_is_limited_too(database):
    for number in range(ENTRIES_PER_HOUR + 10):
        record("inbox.poll_failed", inbox_id=1, data={"inbox": "box", "error": f"{number} " * 5000})
    entries = logged("inbox.poll_failed")
    assert len(entries) == ENTRIES_PER_HOUR + 1 and len(entries[0].data["error"]) <= 1000
