"""Each client against a running Mailward."""

import asyncio
import re

import pytest
from mailward_client import AsyncMailward

from tests.clients.drivers import ROOT
from tests.support.calls import ADA, BO, OWNER, mail, send_arguments, unique
from tests.support.http import Reply, Server
from tests.support.product import LONG_TIMEOUTS, installation
from tests.support.providers import FakeProvider

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as fake:
        yield fake


@pytest.fixture(scope="module")
def agent(tmp_path_factory, provider):
    with installation(tmp_path_factory.mktemp("clients"), **LONG_TIMEOUTS) as product:
        product.web()
        product.start("worker", "--only", "send", "--with-beat")
        yield product.agent(
            provider, inbox={"labels": ["Queue"]}, key={"issues_tokens": True}, hourly_limit=1000
        )


@pytest.fixture
def client(driver, agent):
    return driver.connect(agent.url, agent.key)


class Relay(Server):
    """Passes every call on to Mailward. While `script` lasts, its steps take the answer's place."""

    def __init__(self, agent):
        super().__init__()
        self.agent, self.results = agent, []
        self.first_only = {}  # Arguments to add to the first call.

    def answer(self, request):
        body = request.json if self.results else request.json | self.first_only
        response = self.agent.api(request.method, request.path, body)
        self.results.append(response.json())
        return self.script.pop(0) if self.script else Reply(response.status_code, response.content)


def copies(agent, provider, result):
    agent.wait_for(result["message_id"], "sent")
    return sum(sent.subject == result["subject"] for sent in provider.sent)


def test_a_mail_is_sent_and_followed(client, agent, provider):
    result = client.tools.send_email(send_arguments(subject=unique("Grüße 你好")))
    assert (result["ok"], result["status"]) == (True, "queued")
    assert copies(agent, provider, result) == 1
    assert client.tools.check_email_status(message_id=result["message_id"])["status"] == "sent"


def test_lost_answers_yield_exactly_one_mail(driver, agent, provider):
    with Relay(agent) as relay:
        relay.script = [Reply(0), Reply(502, b"Bad Gateway")]
        result = driver.connect(relay.url, agent.key).tools.send_email(send_arguments())
    assert [one.get("duplicate", False) for one in relay.results] == [False, True, True]
    assert {one["message_id"] for one in relay.results} == {result["message_id"]}
    assert len({request.json["idempotency_key"] for request in relay.requests}) == 1
    assert copies(agent, provider, result) == 1


def received(agent, **headers):
    """Deliver a mail from the agent's owner, and return it as check_email lists it."""
    agent.receive(mail(subject := unique(), sender=OWNER, **headers))
    [message] = agent.messages(query=subject)
    return message


@pytest.mark.parametrize(("tool", "more"), [("reply_email", {}), ("forward_email", {"to": ["owner"]})])
def test_a_lost_answer_yields_one_reply_or_forward(driver, agent, tool, more):
    arguments = {"id": received(agent)["id"], "body_text": "Hello", **more}
    with Relay(agent) as relay:
        relay.script = [Reply(0)]
        result = driver.connect(relay.url, agent.key).call(tool, arguments)
    assert (result["duplicate"], result["message_id"]) == (True, relay.results[0]["message_id"])
    assert len({request.json["idempotency_key"] for request in relay.requests}) == 1


def test_lost_answers_yield_one_confirmed_reply(driver, agent):
    asked = received(agent)
    with Relay(agent) as relay:
        client = driver.connect(relay.url, agent.key)
        relay.script = [Reply(0)]
        reply = {"id": asked["id"], "body_text": "Hello"}
        action = client.tools.confirm_action(tool="reply_email", arguments=reply)
        relay.script = [Reply(0)]
        sent = client.tools.commit_action(action_id=action["action_id"])
        messages = client.tools.read_thread(id=sent["thread_id"])["messages"]
    assert [message["id"] for message in messages] == [asked["id"], sent["message_id"]]


def test_a_reply_that_the_server_cancelled_can_be_written_again(client, agent):
    first_id = f"<{unique()}@example.org>"
    arguments = {"id": received(agent, Message_ID=first_id)["thread_id"], "body_text": "OK", "send_in": "1h"}
    first = client.tools.reply_email(arguments)
    assert client.tools.reply_email(arguments)["message_id"] == first["message_id"]
    received(agent, In_Reply_To=first_id)
    assert agent.status(first["message_id"]) == "cancelled"
    assert agent.status(client.tools.reply_email(arguments)["message_id"]) == "scheduled"


def test_the_claim_loop_gets_the_mail_of_a_lost_claim_again(driver, agent):
    asked = received(agent)
    client = driver.connect(agent.url, agent.key)
    assert client.tools.update_thread(id=asked["id"], add_labels=["Queue"])["ok"]
    with Relay(agent) as relay:
        relay.script = [Reply(0)]
        # The first claim's lease is short, so that it runs out during the loop's pause.
        relay.first_only = {"lease_seconds": 1}
        [claim] = driver.work(relay.url, agent.key, [["reply_email", {"body_text": "Hello"}]], label="Queue")
    assert claim["message_id"] == relay.results[0]["claim"]["message_id"] == asked["id"]
    assert client.tools.read_thread(id=asked["id"])["thread"]["status"] == "waiting"


def test_the_javascript_types_name_every_tool_and_argument(agent):
    types = (ROOT / "clients" / "javascript" / "src" / "index.d.ts").read_text()
    for tool in agent.api("GET", "/api/v1/tools").json()["tools"]:
        assert f"  {tool['name']}(args" in types
        for name in tool["input_schema"]["properties"]:
            assert re.search(rf"\b{name}\??: ", types), (tool["name"], name)


def test_a_model_that_repeats_itself_sends_once(client):
    arguments = send_arguments()
    first = client.tools.send_email(arguments)
    again = client.tools.send_email({"cc": None, "idempotency_key": "", **dict(reversed(arguments.items()))})
    assert (again["message_id"], again["duplicate"]) == (first["message_id"], True)


def test_nulls_inside_an_attachment_do_not_make_another_mail(client):
    file = {"filename": "a.txt", "content": "aGk="}
    arguments = send_arguments(attachments=[file])
    first = client.tools.send_email(arguments)
    again = client.tools.send_email({**arguments, "attachments": [{**file, "path": None}]})
    assert again["message_id"] == first["message_id"]


def test_parallel_twins_send_once(agent):
    ctx, arguments = AsyncMailward(agent.url, agent.key), send_arguments()

    async def twins():
        return await asyncio.gather(*(ctx.tools.send_email(arguments) for _ in range(4)))

    assert len({result["message_id"] for result in asyncio.run(twins())}) == 1
    assert "idempotency_key" not in arguments


def test_a_cancelled_mail_can_be_sent_again(client):
    arguments = send_arguments(send_in="1h")
    first = client.tools.send_email(arguments)
    assert client.tools.cancel_email(message_id=first["message_id"])["status"] == "cancelled"
    assert client.tools.send_email(arguments)["message_id"] != first["message_id"]


def test_the_callers_own_key_is_kept(client):
    key = unique()
    assert client.tools.send_email(send_arguments(idempotency_key=key))["ok"]
    assert client.tools.send_email(send_arguments(idempotency_key=key))["code"] == "idempotency_conflict"


def test_refusals_are_returned(driver, client, agent):
    refusal = client.tools.send_email(send_arguments(to=BO))
    assert set(refusal) == {"error", "code", "details"}
    assert (refusal["code"], refusal["details"]["rejected_to"]) == ("recipient_not_allowed", [BO])
    assert client.tools.a_future_tool()["code"] == agent.post("a_future_tool").json()["code"]
    assert driver.connect(agent.url, unique()).list_tools()["code"] == "unauthenticated"


def test_tools_are_listed_in_a_style(client):
    names = {tool["name"] for tool in client.list_tools()["tools"]}
    assert "send_email" in names
    assert {tool["function"]["name"] for tool in client.list_tools("openai")["tools"]} == names


def test_an_issued_token_has_the_limits_asked_for(driver, client, agent):
    issued = client.issue_token(subscriber=ADA, confined=True, max_sends=1, expires_in=600)
    run = driver.connect(agent.url, issued["token"])
    assert run.tools.send_email(send_arguments(to="subscriber"))["to"] == ADA
    assert run.tools.send_email(send_arguments(to="subscriber"))["code"] == "token_exhausted"
    assert run.issue_token()["code"] == "tool_not_allowed"


def test_a_key_is_made_to_forget_by_its_name(client, agent):
    assert client.forget(agent.name) == {"ok": True}
    assert client.forget("another")["code"] == "not_found"


def test_an_attachment_is_downloaded(client, agent):
    agent.receive(mail(subject := unique(), files={"data.txt": '{"error": "Grüße"}\n'}))
    [message] = client.tools.check_email({"query": subject, "from": ADA})["messages"]
    assert (
        client.download_attachment(message["attachments"][0]["id"]).decode().strip() == '{"error": "Grüße"}'
    )
    assert client.download_attachment("none")["code"] == "not_found"
