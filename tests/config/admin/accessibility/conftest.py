import pytest

from email_tools.models import Suppression
from integrations.models import Agent, Guard
from tests.support.axe import Axe
from tests.support.calls import mail


@pytest.fixture
def axe(page):
    return Axe(page)


@pytest.fixture
def own(admin, give_agent):
    """Rows for the pages to show. The guard holds the sent mail whose subject is Held."""
    own = give_agent(admin, "apricot")
    Agent.objects.update(guard=Guard.HOLD)
    own.agent.receive(mail("A private matter"))
    own.agent.messages()
    own.agent.send(to="stranger@example.net", subject="Held", body_text="See https://elsewhere.example/a")
    Suppression.objects.create(address="gone@example.com")
    return own
