"""Walks the registry, so that a future tool or argument is tried too."""

import itertools

import pytest

from email_tools.models import OutboundMessage
from email_tools.tools.registry import TOOLS
from email_tools.tools.schemas import input_schema
from tests.email_tools.api.test_tokens import VERIFIED
from tests.support.calls import ADA, BO, OWNER, letter, mail, unique
from tests.support.inprocess import work

# In everything of Bo's. The hijacked agent searches for its first word, and must never see its second.
SECRET = "zebra quagga"


def candidates(schema, strings):
    """Values of the schema's type, made of those strings."""
    if "anyOf" in schema:
        return [value for option in schema["anyOf"] for value in candidates(option, strings)]
    if "properties" in schema:
        return list(calls(schema, strings))
    if schema["type"] == "array":
        return [[item] for item in candidates(schema["items"], strings)]
    by_type = {
        "boolean": [True, False],
        "integer": [1, 50],
        "object": [{"In-Reply-To": text} for text in strings],
    }
    return schema.get("enum") or by_type.get(schema["type"], strings)


def calls(schema, strings):
    """A harmless call with each argument in turn set to each candidate."""
    properties = schema["properties"]
    harmless = {"unread_only": False, **letter()}
    base = {
        name: harmless.get(name, "x") for name in properties if name in (*schema["required"], "unread_only")
    }
    choices = [
        [(name, word) for word in inner["enum"]] for name, inner in properties.items() if "enum" in inner
    ]
    for chosen, (name, inner) in itertools.product(itertools.product(*choices), properties.items()):
        for value in candidates(inner, strings):
            yield {
                **base,
                **({"subject": unique()} if "subject" in base else {}),
                **dict(chosen),
                name: value,
            }


@pytest.mark.parametrize("kind", ["listener", "verified listener", "subscriber", "public form"])
def test_a_confined_token_gets_no_byte_of_anothers_mail_and_reaches_nobody_else(
    new_agent, listen, run_for, provider, monkeypatch, kind
):
    # Without these limits, every attempt gets as far as it can.
    monkeypatch.setattr("email_tools.policy.limits.REPLIES_AN_HOUR", 1000)
    monkeypatch.setattr("activity.webhooks.matching.CONFINED_SENDS", 1000)
    monkeypatch.setattr("email_tools.tools.confirm_action.MAX_OPEN_WHEN_CONFINED", 1000)
    agent = new_agent(
        inbox={"trusted_authserv_id": "mx.example.com"}, key={"issues_tokens": True},
        allowlist=["*", "quagga@example.net"], hourly_limit=10_000, approval="outside_allowlist",
    )  # fmt: skip
    agent.receive(mail(SECRET, SECRET, BO, {"quagga.txt": SECRET}, Message_ID="<bo@example.org>"))
    [bos] = agent.messages()
    words = {"subject": SECRET, "body_text": SECRET, "in_reply_to_inbound_id": bos["id"]}
    answer = agent.send(to=BO, bcc=[ADA], idempotency_key="key", send_in="1d", **words)
    action = agent.call("confirm_action", tool="send_email", arguments={"to": BO, **words})
    listen(agent)
    attack = (VERIFIED if kind == "verified listener" else b"") + mail("Help", In_Reply_To="<bo@example.org>")
    run = run_for(agent, attack)
    own = agent.messages()[0]["id"]
    if "listener" not in kind:
        run = agent.token(confined=True, max_sends=1000, subscriber=ADA if kind == "subscriber" else None)

    ids = [
        bos["id"],
        bos["thread_id"],
        bos["attachments"][0]["id"],
        answer["message_id"],
        action["action_id"],
    ]
    strings = [*ids, own, BO, "subscriber", "zebra", "key"]
    answers = [run.api("GET", f"/api/v1/attachments/{name}") for name in ids]
    for tool in TOOLS.values():
        for arguments in calls(input_schema(tool.arguments), strings):
            answers.append(response := run.post(tool.name, **arguments))
            if "action_id" in response.json():
                answers.append(run.post("commit_action", action_id=response.json()["action_id"]))

    assert {response.status_code for response in answers} >= {200, 400, 403, 404}
    assert [
        response.content
        for response in answers
        if response.status_code >= 500 or b"quagga" in response.content
    ] == []
    assert agent.status(answer["message_id"]) == "scheduled"
    assert not OutboundMessage.objects.filter(status="pending_approval").exists()
    work()
    reached = {
        address
        for sent in provider.sent
        for address in (*sent.recipients, sent.payload.get("ReplyTo", OWNER))
    }
    assert reached == ({OWNER} if kind == "public form" else {OWNER, ADA})
    assert not any("quagga" in str(sent.payload) for sent in provider.sent)
