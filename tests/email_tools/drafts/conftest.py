import pytest

from tests.email_tools.drafts.desk import Desk


@pytest.fixture
def desk(new_agent, person):
    return Desk(new_agent, person)
