import pytest

from tests.email_tools.mcp_oauth.assistant import Assistant


@pytest.fixture
def agent(new_agent, member):
    return new_agent(owner="maria", inbox={"owner": "maria"})


@pytest.fixture
def assistant(database):
    return Assistant.register()


@pytest.fixture
def connected(assistant, member, agent):
    return assistant.connect(member, agent)
