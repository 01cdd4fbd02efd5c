import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import migrated

pytest_plugins = [
    "tests.support.database",
    "tests.support.network_fixtures",
    "tests.support.smtp_fixtures",
    "tests.support.mailbox_fixtures",
    "tests.support.fixtures",
    "tests.support.admin_fixtures",
    "tests.support.browser",
    "tests.support.listener_fixtures",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy")]))


def pytest_configure():
    # Before the parallel processes start, so that they all use this one.
    migrated.shared_folder()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test by what it needs, for the Makefile's targets, and start the slowest kind first."""
    items.sort(key=lambda item: item.get_closest_marker("live") is None)
    for item in items:
        if "database" in item.fixturenames:
            item.add_marker("database")
        if {"dovecot", "driver"} & set(item.fixturenames):
            item.add_marker("servers")


def pytest_collection_finish():
    # What exists by now lives for the whole run, so the garbage collector need not look at it again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def no_broker():
    """In this process the tests are the workers, so wake-ups go nowhere."""
    from celery import current_app

    current_app.conf.update(broker_transport="memory", broker_transport_options={})


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here: {report.longrepr}"
    return report
