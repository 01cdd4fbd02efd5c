import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.network_fixtures",
    "tests.support.fixtures",
    "tests.support.admin_fixtures",
    "tests.support.listener_fixtures",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy")]))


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
