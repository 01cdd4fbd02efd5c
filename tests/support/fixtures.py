"""Fixtures for Mailward inside the test process."""

from functools import partial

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
