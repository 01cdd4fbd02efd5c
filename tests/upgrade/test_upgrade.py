"""What a release stored opens whole in today's code, and programs written against it keep working.

Starting and migrating an installation takes most of the time, so one test checks everything.
"""

import base64
import json
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from tests.support import release as releases
from tests.support.calls import ADA, BO, OWNER, generate_secret, mail, refused, send_arguments, unique
from tests.support.product import LONG_TIMEOUTS, STACKS, installation
from tests.support.providers import FakeProvider, event_for
from tests.support.waiting import until
from tests.upgrade.shared_thread import SharedThread

pytestmark = pytest.mark.live

MAILS = sorted((Path(__file__).parents[1] / "mail").glob("*.eml"))
# A better parser or better wording may change these fields.
MAY_CHANGE = {"new_text", "text", "truncated", "notice", "description", "title"}
OLD_CLIENT = """
import json, sys
from mailward_client import Mailward
tools = Mailward(*sys.argv[1:]).tools
sent = tools.send_email(to="owner", subject="From the old client", body_text="Hello")
print(json.dumps([sent["status"], len(tools.check_email(unread_only=False, limit=3)["messages"])]))
"""


@pytest.fixture(params=releases.RELEASES)
def release(request):
    return releases.installed(request.param)


def assert_kept(old, new, place="result"):
    """Everything in `old` is in `new`, which may have more fields."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), place
        for key in old.keys() - MAY_CHANGE:
            assert_kept(old[key], new[key], f"{place}.{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), place
        for number, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{place}[{number}]")
    else:
        assert old == new, place


def everything_visible(agent, sent_ids):
    listed = agent.messages(unread_only=False)
    files = [file["id"] for message in listed for file in message["attachments"]]
    return {
        "listed": listed,
        "unread": agent.subjects(),
        "found": agent.subjects(unread_only=False, query="marmalade"),
        "read": [agent.call("read_email", id=message["id"]) for message in listed],
        "files": [agent.api("GET", f"/api/v1/attachments/{file}").content for file in files],
        "sent": [agent.call("check_email_status", message_id=one) for one in sent_ids],
    }


def schemas(agent):
    return {tool["name"]: tool["input_schema"] for tool in agent.api("GET", "/api/v1/tools").json()["tools"]}


@pytest.mark.parametrize("stack", STACKS)
def test_a_release_upgrades_whole(release, stack, tmp_path, provider, endpoint, dovecot):
    with (
        FakeProvider() as other_provider,
        installation(
            tmp_path, stack, command=release.command, **dovecot.settings, **LONG_TIMEOUTS
        ) as product,
    ):
        agent = product.declare_agent(provider, allowlist=["*"], key={"issues_tokens": True})
        careful = product.declare_agent(provider, approval="human")
        user, secret = f"{unique('box')}@example.com", generate_secret()
        mailbox = {
            "kind": "imap", "host": dovecot.host, "port": dovecot.port,
            "username": user, "password_env": product.secret(dovecot.password), "backfill": 1,
        }  # fmt: skip
        polled = product.declare_agent(inbox=mailbox)
        for subject, arrived in (("Oldest", 1e9), ("Older", 1.1e9), ("Before", None)):
            dovecot.deliver(user, mail(subject), arrived)
        shared_thread = SharedThread(product, other_provider)
        up = product.up()
        config = tomllib.loads((tmp_path / "up.toml").read_text())

        shared_thread.store()
        for path in MAILS:
            agent.receive(path.read_bytes())
        agent.receive(mail("Question", "About marmalade", Message_ID="<question@example.org>"))
        [question] = agent.messages(query="marmalade")
        keyed = send_arguments(to=ADA, in_reply_to_inbound_id=question["id"], idempotency_key="once")
        answer = agent.call("send_email", **keyed)["message_id"]
        agent.wait_for(answer, "sent")
        bounced = agent.send(to="gone@example.org")["message_id"]
        agent.wait_for(bounced, "sent")
        answer_as_sent, bounced_as_sent = provider.sent
        assert agent.hook("events", *event_for(bounced_as_sent, "hard", "gone@example.org", secret)).ok
        held = careful.send()["message_id"]
        distant = agent.send(send_in="1w")["message_id"]
        product.run("poll", polled.name, check=True)
        listener = {"name": "listener", "inbox": agent.name, "url": endpoint.url}
        product.apply(listeners=[{**listener, "secret_env": product.secret(secret)}])
        token, old_schemas = agent.token(subscriber=ADA, confined=True), schemas(agent)
        before = everything_visible(agent, [answer, bounced, distant])
        up.send_signal(signal.SIGTERM)
        assert up.wait(60) == 0
        # With no worker running, this mail is still in the outbox when the new code starts.
        file = {"filename": "a.txt", "content": base64.b64encode(b"kept").decode()}
        arguments = json.dumps(send_arguments(subject="Across", attachments=[file]))
        across = json.loads(product.run("call", agent.name, "send_email", arguments, check=True).stdout)

        product.command = str(releases.current_command())
        product.up()
        assert_kept(before, everything_visible(agent, [answer, bounced, distant]))
        agent.wait_for(across["message_id"], "sent")
        [across_as_sent] = [sent for sent in provider.sent if sent.subject == "Across"]
        assert across_as_sent.payload["Attachments"][0]["Content"] == file["content"]
        # The provider's key was decrypted to the same value by both versions.
        keys = [
            request.headers["X-Postmark-Server-Token"]
            for request in provider.requests
            if request.method == "POST" and request.json["Subject"] in (keyed["subject"], "Across")
        ]
        assert len(keys) == 2 and keys[0] == keys[1]
        assert careful.status(held) == "pending_approval"
        assert agent.call("send_email", **keyed)["message_id"] == answer
        refused(agent.try_send(to="gone@example.org"), 403, "recipient_suppressed")
        assert "Question" in token.subjects(unread_only=False)
        refused(token.try_send(to=BO), 403, "recipient_not_allowed")
        # A word as it is written is found at once, and its inflections once a worker has rebuilt the entry.
        assert agent.subjects(search="marmalade", unread_only=False) == ["Question"]
        until(lambda: agent.subjects(search="marmalades", unread_only=False), "the new search entries")

        # Mail from before is still a duplicate, and its threads, cursor and listener go on.
        for path in MAILS:
            agent.receive(path.read_bytes())
        agent.receive(mail("Thanks", In_Reply_To=answer_as_sent.headers["message-id"]))
        thanks, *rest = agent.messages(unread_only=False)
        assert (thanks["thread_id"], len(rest)) == (question["thread_id"], len(before["listed"]))
        webhook = until(lambda: endpoint.requests, "the listener")[0]
        assert Webhook(secret).verify(webhook.body, dict(webhook.headers))["data"]["subject"] == "Thanks"
        dovecot.deliver(user, mail("After"))
        product.run("poll", polled.name, check=True)
        assert polled.subjects() == ["After", "Before"]

        # An upgrade takes no argument away, demands no new one, and grants no tool by itself.
        new_schemas = schemas(agent)
        assert new_schemas.keys() == old_schemas.keys()
        for name, old in old_schemas.items():
            assert old["properties"].keys() <= new_schemas[name]["properties"].keys(), name
            assert set(new_schemas[name].get("required", [])) <= set(old.get("required", [])), name

        # The upgrade has imported nothing, and a higher `backfill` imports as much as was added.
        # Otherwise this is the config file that the release was given.
        assert polled.subjects(unread_only=False) == ["After", "Before"]
        [polled_inbox] = [inbox for inbox in config["inboxes"] if inbox["name"] == polled.name]
        polled_inbox["backfill"] = 2
        product.apply(**config)
        product.run("poll", polled.name, check=True)
        until(lambda: polled.subjects(unread_only=False) == ["After", "Before", "Older"], "the history")

        client = [sys.executable, "-c", OLD_CLIENT, product.url, agent.key]
        assert json.loads(subprocess.check_output(client, cwd=release.source / "clients/python")) == [
            "queued",
            3,
        ]
        until(lambda: "From the old client" in [sent.subject for sent in provider.sent], "the last mail")
        to_others = [sent.subject for sent in provider.sent if sent.recipients != [OWNER]]
        assert to_others == [answer_as_sent.subject, bounced_as_sent.subject]

        shared_thread.check()
