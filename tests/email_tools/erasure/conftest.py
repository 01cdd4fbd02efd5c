from base64 import b64encode

import pytest

from inboxes.models import Message
from tests.support.calls import mail, unique
from tests.support.inprocess import SIGNING_SECRET, apply, work


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("email_tools.erasure.batches.BATCH", 3)
    monkeypatch.setattr("email_tools.erasure.batches.MAX_GAP_SECONDS", 0)


@pytest.fixture
def marker():
    """A word that the search index keeps whole: it shares its first letter with no other."""
    return unique("zq").replace("-", "").lower()


@pytest.fixture
def listen_to_all(database, endpoint):
    apply(listeners=[{"name": "all", "event": "*", "url": endpoint.url, "secret_env": SIGNING_SECRET}])


@pytest.fixture
def converse(endpoint, listen_to_all):
    """Have an agent do all that it can with a person, and put `word` wherever text can go."""

    def run(agent, person, word):
        hook = {"name": agent.name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
        apply(listeners=[{**hook, "agent": agent.name, "inbox": agent.name, "allow_tools": True}])
        agent.receive(mail(word, word, sender=f"{word} <{person}>", files={f"{word}.txt": word}))
        received = Message.objects.latest("pk")
        id = str(received.uid)
        [file] = agent.call("read_email", id=id)["message"]["attachments"]
        agent.call("read_attachment", id=file["id"])
        files = [{"filename": f"{word}.txt", "content": b64encode(word.encode()).decode()}]
        agent.call("confirm_action", tool="reply_email", arguments={"id": id, "body_text": f"{word} again"})
        reply = agent.call("reply_email", id=id, body_text=word, attachments=files)
        agent.call("update_thread", id=id, status="done")
        work()
        agent.call("reply_email", id=reply["message_id"], body_text=f"{word}?", send_in="2d")
        work()
        return received

    return run
