import pytest

from tests.support.inprocess import SIGNING_SECRET
from tests.support.providers import event_for


@pytest.fixture(params=["postmark", "resend"])
def kind(request):
    """A test that uses this, or `agent`, is part of the suite that every provider must pass."""
    return request.param


@pytest.fixture
def agent(new_agent, kind):
    return new_agent({"provider": kind}, allowlist=["@example.org"])


@pytest.fixture
def post_event(provider):
    """Post the provider's delivery webhook for the last mail that it accepted."""

    def post(agent, event, recipient):
        response = agent.hook("events", *event_for(provider.sent[-1], event, recipient, SIGNING_SECRET))
        assert response.status_code == 200, response.content

    return post
