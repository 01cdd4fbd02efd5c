from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from activity import cron, schedules
from activity.models import Schedule
from tests.support.calls import ADA, mail, refused
from tests.support.inprocess import SIGNING_SECRET, apply, logged, work


@pytest.fixture
def agent(new_agent, endpoint):
    agent = new_agent(allowlist=[ADA])
    entry = {"name": "morning", "cron": "0 7 * * *", "timezone": "europe/berlin", "prompt": "Summarise"}
    apply(schedules=[{**entry, "agent": agent.name, "url": endpoint.url, "secret_env": SIGNING_SECRET}])
    return agent


def fall_behind(days):
    Schedule.objects.update(next_fire_at=timezone.now() - timedelta(days=days))


def test_missed_times_fire_once_with_an_unconfined_token(agent, endpoint):
    agent.receive(mail("Overnight"))
    work()
    assert endpoint.requests == []
    for _ in "12":
        fall_behind(days=5)
        work(), work()
    first, second = (request.json for request in endpoint.requests)
    assert (first["type"], first["data"]["prompt"], first["data"]["previous_fired_at"]) == (
        "schedule.fired",
        "Summarise",
        None,
    )
    assert second["data"]["previous_fired_at"] == first["timestamp"]
    run = agent.using(first["run_token"])
    assert run.subjects() == ["Overnight"]
    run.send(to=ADA)
    assert logged("email.queued")[0].context == "scheduler"
    by_url = run.try_send(attachments=[{"filename": "a.txt", "path": endpoint.url}])
    assert "attachment_hosts" in by_url.json()["error"] and refused(by_url, 400, "attachment_unavailable")


@pytest.mark.every_database
def test_two_beats_that_both_saw_it_due_fire_it_once(agent):
    fall_behind(days=0)
    for copy in (Schedule.objects.get(), Schedule.objects.get()):
        schedules.fire(copy)
    assert len(logged("schedule.fired")) == 1


@pytest.mark.parametrize(
    "start", [datetime(2027, 3, 26, 12, tzinfo=UTC), datetime(2027, 10, 29, 12, tzinfo=UTC)]
)
@pytest.mark.parametrize("late", [0, 45, 70], ids=lambda minutes: f"{minutes} minutes late")
def test_a_daily_time_fires_once_a_day_across_a_clock_change(start, late):
    days, now = [], start
    for _ in range(4):
        due = cron.next_time("30 2 * * *", "Europe/Berlin", now)
        days.append(due.astimezone(ZoneInfo("Europe/Berlin")).day)
        now = due + timedelta(minutes=late, seconds=1)
    assert days == [(start + timedelta(days=number)).day for number in (1, 2, 3, 4)]
