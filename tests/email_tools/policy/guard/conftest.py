from functools import partial

import pytest

from tests.email_tools.policy.guard.assistant import make_assistant


@pytest.fixture
def assistant(new_agent):
    return partial(make_assistant, new_agent)
