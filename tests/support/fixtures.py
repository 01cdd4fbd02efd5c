"""Fixtures for Mailward inside the test process."""

from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

import pytest

from tests.support.http import Server
from tests.support.inprocess import make_agent
from tests.support.providers import FakeProvider


@pytest.fixture
def provider():
    with FakeProvider() as server:
        yield server


@pytest.fixture
def endpoint():
    """A host application's URL, for listeners and schedules."""
    with Server() as server:
        yield server


@pytest.fixture
def new_agent(database, provider):
    return partial(make_agent, provider)


@pytest.fixture
def stopped_clock(monkeypatch):
    """Stop Django's clock, for a test that counts seconds and must pass on a slow machine too.

    Each reading is a microsecond after the last, so that events keep their order.
    """
    start, readings = datetime.now(UTC), count()

    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return (start + timedelta(microseconds=next(readings))).astimezone(tz)

    # Not `timezone.now` itself, because the models' defaults hold that function.
    monkeypatch.setattr("django.utils.timezone.datetime", Stopped)
