"""The provider's rate limit: pacing by its headers, and what a 429 does to a mail."""

from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from email_tools.models import OutboundMessage, RateWindow
from email_tools.outbox.worker import SendDispatcher
from integrations.providers.resend import read_rate_limit
from tests.support.http import Reply
from tests.support.inprocess import pass_time, work
from tests.support.throttling import TOO_MANY, ThrottlingResend, rate_headers


def accepted(**window):
    return Reply(200, {"id": "an-id"}, rate_headers(**window))


def pause_of_the_mail():
    return OutboundMessage.objects.get().due_at - timezone.now()


@pytest.fixture
def resend(new_agent):
    return new_agent({"provider": "resend"})


def test_a_burst_is_sent_in_one_run_of_the_dispatcher_and_is_never_throttled(new_agent):
    with ThrottlingResend(per_second=3) as provider:
        agent = new_agent({"provider": "resend", "api_url": provider.url})
        agent.send()
        work()
        for _ in range(7):
            agent.send()
        work()
        assert (len(provider.sent), provider.throttled) == (8, [])


def test_workers_share_what_is_left_of_a_window(resend, provider):
    provider.script = [accepted(limit=100, remaining=2, reset=40)]
    provider.script += [accepted(limit=100, remaining=left, reset=40) for left in (0, 1)]  # Out of order.
    resend.send()
    work()
    for _ in range(5):
        resend.send()
    one, other = SendDispatcher(resend.row.integration_id), SendDispatcher(resend.row.integration_id)
    jobs = one.claim([]).jobs
    assert len(jobs) == 2 and not other.claim([]).jobs
    for job in jobs:
        one.record_results([(job, one.work(job))])
    assert not other.claim([]).jobs
    pass_time(seconds=41)
    assert len(other.claim([]).jobs) == 3


def test_look_ups_of_sent_mail_use_the_same_window(resend, provider):
    provider.script = [accepted(limit=1, remaining=0, reset=30)]
    resend.send()
    work()
    pass_time(seconds=10)
    work()
    assert [request.method for request in provider.requests] == ["POST"]
    pass_time(seconds=21)
    work()
    assert [request.method for request in provider.requests] == ["POST", "GET"]
    assert RateWindow.objects.get().remaining == 0


@pytest.mark.every_database
def test_an_account_that_stops_announcing_a_limit_is_no_longer_paced(resend, provider):
    provider.script = [accepted(limit=2, remaining=1)]
    for paced in (True, False):
        resend.send()
        work()
        assert RateWindow.objects.exists() == paced


@pytest.mark.usefixtures("stopped_clock")
def test_being_throttled_does_not_lengthen_the_backoff(agent, provider):
    provider.script = [*[Reply(429, TOO_MANY, {"Retry-After": 3})] * 6, Reply(503)]
    message_id = agent.send()["message_id"]
    for _ in range(6):
        work()
        assert timedelta(0) < pause_of_the_mail() <= timedelta(seconds=3)
        pass_time(seconds=3)
    work()
    assert len(provider.requests) == 7 and pause_of_the_mail() <= timedelta(seconds=5)
    events = agent.call("check_email_status", message_id=message_id)["events"]
    assert [event["type"] for event in events] == ["queued", "deferred", "deferred"]


@pytest.mark.usefixtures("stopped_clock")
def test_a_used_up_quota_does_lengthen_it(resend, provider):
    provider.script = [Reply(429, {"name": "daily_quota_exceeded", "message": "Quota used"})] * 3
    resend.send()
    for _ in range(3):
        pass_time(minutes=1)
        work()
    assert pause_of_the_mail() > timedelta(seconds=10)


_VALUES = st.sampled_from(["", "nan", "inf", "-1", "0", "2", " 2 ", "0.5", "1e99", "9" * 30]) | st.text()


@given(_VALUES, _VALUES, _VALUES)
def test_any_headers_give_a_usable_limit_or_none(limit, remaining, reset):
    headers = {name.lower(): value for name, value in rate_headers(limit, remaining, reset).items()}
    if found := read_rate_limit(headers):
        assert 0 <= found.remaining <= found.limit < 2**31 and found.limit > 0
        assert 0 <= found.reset_seconds < float("inf")
