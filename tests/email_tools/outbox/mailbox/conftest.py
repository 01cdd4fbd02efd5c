import pytest


@pytest.fixture
def desk(new_desk):
    return new_desk()
