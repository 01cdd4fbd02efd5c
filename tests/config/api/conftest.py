import pytest

from tests.support.manager import make_manager


@pytest.fixture
def manager(database):
    return make_manager()


@pytest.fixture
def reader(database):
    return make_manager("dashboard", read_only=True)
