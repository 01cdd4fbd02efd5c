import pytest

from tests.support.inprocess import apply
from tests.support.oauth_provider import OAuthProvider


@pytest.fixture
def oauth(database, mailbox):
    """The provider's sign-in for `mailbox`, with a Microsoft app named "app"."""
    with OAuthProvider(mailbox["username"]) as server:
        apply(oauth_apps=[server.app()])
        yield server


@pytest.fixture
def desk(oauth, new_desk):
    """An agent that reads and sends through a mailbox to which nobody has signed in yet."""
    return new_desk(inbox={"oauth_app": "app", "password_env": ""})
