"""Fixtures for Mailward inside the test process."""

from functools import partial
from importlib import import_module

import pytest
from django.apps import apps

from tests.support.http import Server
from tests.support.inprocess import make_agent
from tests.support.providers import FakeProvider


@pytest.fixture
def database(transactional_db):
    """Real commits. They end in a flush, which also takes the rows that migrations seed."""
    import_module("email_tools.migrations.0002_tools").seed(apps, None)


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
