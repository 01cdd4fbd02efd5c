"""Listeners and schedules that are down, reject a payload, or answer 410."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from activity.models import EndpointHealth, Listener, Schedule, WebhookDelivery
from activity.webhooks import backoff, delivery
from inboxes.ingest import Incoming, ingest
from integrations.lib.errors import UserFacingError
from tests.support.calls import mail, refused
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, apply, logged, pass_time, work

pytestmark = pytest.mark.usefixtures("stopped_clock")

# Requests that are in flight when the pause begins still finish.
MAX_BEFORE_PAUSE = backoff.FAILURES_BEFORE_PAUSE + delivery.MAX_IN_FLIGHT


@pytest.fixture
def agent(new_agent, listen):
    agent = new_agent()
    listen(agent, name="app")
    return agent


def arrive(agent, count, subject="Hello"):
    ingest(agent.inbox, [Incoming(mail(subject)) for _ in range(count)])


def wait(**duration):
    pass_time(**duration)
    EndpointHealth.objects.update(next_probe_at=F("next_probe_at") - timedelta(**duration))
    work()


def count(status):
    return WebhookDelivery.objects.filter(status=status).count()


def test_a_dead_listener_gets_one_probe_at_a_time_and_its_backlog_on_recovery(agent, endpoint):
    endpoint.routes["/"] = Reply(503)
    arrive(agent, 60)
    work()
    before = len(endpoint.requests)
    assert before <= MAX_BEFORE_PAUSE
    for probes, seconds in enumerate([5, 10, 20, 30, 30], start=1):
        wait(seconds=seconds)
        assert len(endpoint.requests) == before + probes
    endpoint.routes.clear()
    wait(seconds=30)
    assert count("delivered") == 60 and not EndpointHealth.objects.exists()


def test_every_delivery_is_tried_before_it_is_given_up_after_a_day(agent, endpoint):
    endpoint.routes["/"] = Reply(503)
    arrive(agent, 40)
    work()
    wait(hours=23)
    assert count("pending") == 40
    wait(hours=1)
    assert count("failed") == len({request.headers["webhook-id"] for request in endpoint.requests}) == 40
    delivery.replay(WebhookDelivery.objects.latest("pk"))
    endpoint.routes.clear()
    work()
    assert count("delivered") == 1


@pytest.mark.every_database
def test_a_paused_endpoint_is_left_alone_for_its_retry_after(agent, endpoint):
    endpoint.routes["/"] = Reply(429, headers={"Retry-After": "300"})
    arrive(agent, 30)
    work()
    endpoint.routes.clear()
    wait(seconds=200)
    assert count("delivered") == 0
    wait(seconds=100)
    assert count("delivered") == 30


@pytest.mark.parametrize(("rejected", "probes"), [(1, 0), (30, 2)])
def test_payloads_that_are_always_rejected_starve_no_other(agent, endpoint, rejected, probes):
    endpoint.answer = lambda request: Reply(500 if request.json["data"]["subject"] == "Bad" else 200)
    arrive(agent, rejected, "Bad")
    for _ in range(12):
        wait(hours=1)
    arrive(agent, 3)
    work()
    for _ in range(probes):
        wait(seconds=backoff.MAX_PROBE_SECONDS)
    assert (count("delivered"), count("pending")) == (3, rejected)


@pytest.mark.every_database
def test_a_410_switches_the_listener_off_until_an_admin_switches_it_on(agent, endpoint, listen):
    endpoint.script = [Reply(410)]
    arrive(agent, 1)
    work()
    entry = logged("settings.changed")[-1].data
    assert (entry["name"], entry["changes"]) == ("app", {"active": False}) and "410" in entry["reason"]
    listen(agent, name="app", active=True)
    arrive(agent, 1)
    wait(minutes=1)
    assert len(endpoint.requests) == count("failed") == 1
    with pytest.raises(UserFacingError, match="switched off"):
        delivery.replay(WebhookDelivery.objects.get())

    listener = Listener.objects.get(active=False)
    listener.active = True
    listener.save()
    refused(agent.using(endpoint.requests[0].json["run_token"]).post("check_email"), 401, "unauthenticated")
    arrive(agent, 1)
    work()
    assert count("delivered") == 1 and not EndpointHealth.objects.exists()


@pytest.mark.every_database
def test_a_410_switches_a_schedule_off(new_agent, endpoint):
    hook = {"name": "daily", "agent": new_agent().name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
    apply(schedules=[{**hook, "cron": "0 7 * * *", "prompt": "Go"}])
    Schedule.objects.update(next_fire_at=timezone.now())
    endpoint.script = [Reply(410)]
    work()
    assert not Schedule.objects.get().active and logged("settings.changed")[-1].data["kind"] == "schedule"


def test_a_410_from_the_old_url_does_not_switch_off_the_new_one(agent, endpoint):
    arrive(agent, 1)
    dispatcher = delivery.DeliveryDispatcher(Listener.objects.get().pk)
    [job] = dispatcher.claim([]).jobs
    Listener.objects.update(url=endpoint.url + "new")
    dispatcher.record_results([(job, delivery.WebhookResponse(410, ""))])
    assert Listener.objects.get().active
