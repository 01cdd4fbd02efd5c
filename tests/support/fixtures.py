"""Fixtures for Mailward inside the test process."""

import pkgutil
from functools import partial
from importlib import import_module

import pytest
from django.apps import apps

from email_tools import migrations
from tests.support.http import Server
from tests.support.inprocess import make_agent
from tests.support.providers import FakeProvider


@pytest.fixture
def database(transactional_db):
    """Real commits. They end in a flush, which also takes the rows that migrations seed."""
    # A migration that adds tool rows does so in a function named `seed`.
    for module in pkgutil.iter_modules(migrations.__path__):
        migration = import_module(f"{migrations.__name__}.{module.name}")
        if hasattr(migration, "seed"):
            migration.seed(apps, None)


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
