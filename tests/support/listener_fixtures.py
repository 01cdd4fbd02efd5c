import pytest

from tests.support.calls import unique
from tests.support.inprocess import SIGNING_SECRET, apply, work


@pytest.fixture
def listen(endpoint):
    """Add a listener for the agent's inbox. None leaves a key out."""

    def add(calls, /, **keys):
        usual = {"name": unique(), "inbox": calls.name, "agent": calls.name, "allow_tools": True}
        entry = {**usual, "url": endpoint.url, "secret_env": SIGNING_SECRET, **keys}
        apply(listeners=[{key: value for key, value in entry.items() if value is not None}])

    return add


@pytest.fixture
def run_for(endpoint):
    """Let a mail arrive, and return a caller that holds the token which the listener got."""

    def receive(agent, raw):
        agent.receive(raw)
        work()
        return agent.using([r.json for r in endpoint.requests if "run_token" in r.json][-1]["run_token"])

    return receive
