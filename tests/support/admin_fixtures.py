from base64 import b64encode
from dataclasses import dataclass

import pytest
from django.contrib.auth.models import User

from config.provisioning import members
from email_tools.models import OutboundMessage
from inboxes.models import Message
from tests.support.calls import ADA, mail
from tests.support.inprocess import SIGNING_SECRET, ClientCalls, apply, work
from tests.support.visitor import PASSWORD, Visitor


@pytest.fixture
def admin(database):
    return Visitor(User.objects.create_superuser("admin", "admin@example.com", PASSWORD))


@pytest.fixture
def new_member(database):
    def add(name):
        user = User.objects.create_user(name, f"{name}@example.com", PASSWORD)
        user.groups.add(members.ensure_group())
        return Visitor(user)

    return add


@pytest.fixture
def member(new_member):
    return new_member("maria")


@dataclass
class AgentWithMail:
    agent: ClientCalls
    received: Message
    waiting: OutboundMessage


@pytest.fixture
def give_agent(new_agent, endpoint):
    """Give a user an agent with a received mail and a reply awaiting approval. Both contain `word`."""

    def add(visitor, word, **headers):
        owner = {"owner": visitor.user.username}
        agent = new_agent(inbox=owner, allowlist=["*"], approval="human", **owner)
        hook = {"name": agent.name, "agent": agent.name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
        apply(
            listeners=[{**hook, "inbox": agent.name}],
            schedules=[{**hook, "cron": "0 7 1 1 *", "prompt": word}],
        )
        agent.receive(mail(f"Asked {word}", word, files={"a.txt": word}, **headers))
        received = Message.objects.latest("pk")
        reply = agent.send(
            to=ADA,
            subject=f"Answered {word}",
            body_html=f"<b>{word}</b>",
            attachments=[{"filename": "b.txt", "content": b64encode(word.encode()).decode()}],
            in_reply_to_inbound_id=str(received.uid),
        )
        work()
        return AgentWithMail(agent, received, OutboundMessage.objects.get(uid=reply["message_id"]))

    return add
