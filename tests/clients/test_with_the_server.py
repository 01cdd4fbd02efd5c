"""Each client against a running Mailward."""

import asyncio

import pytest
from mailward_client import AsyncMailward

from tests.support.calls import ADA, BO, mail, send_arguments, unique
from tests.support.http import Reply, Server
from tests.support.product import installation
from tests.support.providers import FakeProvider

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as fake:
        yield fake


@pytest.fixture(scope="module")
def agent(tmp_path_factory, provider):
    with installation(tmp_path_factory.mktemp("clients")) as product:
        product.up()
        yield product.agent(provider, key={"issues_tokens": True}, hourly_limit=1000)


@pytest.fixture
def client(driver, agent):
    return driver.connect(agent.url, agent.key)


class Relay(Server):
    """Passes every call on to Mailward. While `script` lasts, its steps take the answer's place."""

    def __init__(self, agent):
        super().__init__()
        self.agent, self.results = agent, []

    def answer(self, request):
        response = self.agent.api(request.method, request.path, request.body)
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


def test_an_attachment_is_downloaded(client, agent):
    agent.receive(mail(subject := unique(), files={"data.txt": '{"error": "Grüße"}\n'}))
    [message] = client.tools.check_email({"query": subject, "from": ADA})["messages"]
    assert (
        client.download_attachment(message["attachments"][0]["id"]).decode().strip() == '{"error": "Grüße"}'
    )
    assert client.download_attachment("none")["code"] == "not_found"
