"""A confined token must read nobody else's mail and reach nobody else, whatever it passes to any tool.

These tests walk the registry, and fail when a new tool or id argument is not covered.
"""

import itertools
import re
from uuid import uuid4

import pytest

from email_tools.models import OutboundMessage
from email_tools.tools.arguments.base import Arguments, Identifier, serializer_for
from email_tools.tools.registry import TOOLS, confirmable_tools
from email_tools.tools.schemas import input_schema
from integrations.models import Integration
from tests.email_tools.api.test_tokens import VERIFIED
from tests.support.calls import ADA, BO, OWNER, mail, refused, send_arguments, unique
from tests.support.histories import LONG_RUN
from tests.support.inprocess import work
from tests.support.people import answer, poll

# This is in all mail that the token must not read. It searches for the first word, and must never be shown
# the second.
SECRET = "zebra quagga"
TOKEN_KINDS = ["listener", "verified listener", "subscriber", "public form"]

MAILS = ["received", "sent", "by person", "by other agent"]
FILES = ["attachment", "person's attachment"]
# For every tool, each argument that names something stored, with the kinds of `private_ids` that it takes.
# A nested argument is written as "attachments.id". confirm_action has none of its own: the test passes the
# calls of the other tools through it.
ID_ARGUMENTS = {
    "send_email": {"in_reply_to_inbound_id": ["received"], "attachments.id": FILES},
    "reply_email": {"id": MAILS, "attachments.id": FILES},
    "forward_email": {"id": MAILS},
    "check_email_status": {"message_id": ["sent", "scheduled", "scheduled for subscriber"]},
    "cancel_email": {"message_id": ["scheduled", "scheduled for subscriber"]},
    "confirm_action": {},
    "commit_action": {"action_id": ["action"]},
    "check_email": {"cursor": ["received"], "inbox": []},  # `inbox` only narrows what the token may read.
    "read_email": {"id": ["received", "by person"]},
    "read_attachment": {"id": FILES},
    # The token may read Ada's own mail in the private thread, so that thread's id is no secret to it.
    "update_thread": {"id": MAILS},
    "read_thread": {"id": MAILS, "cursor": []},
    "list_threads": {"cursor": [], "inbox": []},  # test_thread_privacy.py tries the cursors of others.
    "wait_for_email": {"thread_id": MAILS, "inbox": []},
}
# An argument is tried with every private id and every one of these words, unless it is listed below.
WORDS = [BO, "subscriber", "zebra", "key"]
# These are only copied into the mail or read as a time, so one value is enough.
ONLY_TEXT = (
    *("subject", "body_text", "body_html", "filename", "content", "content_type", "content_id"),
    *("since", "before", "scheduled_at", "send_in"),
)
# These take an address or a name, so one private id stands for all.
ONLY_NAMES = (
    *("to", "cc", "bcc", "reply_to", "from", "with"),
    *("inbox", "label", "add_labels", "remove_labels", "idempotency_key", "path", "name", "value"),
)
# The other arguments that a tool needs for a valid call.
OTHER_ARGUMENTS = {
    "send_email": send_arguments,
    "reply_email": lambda: {"body_text": "Hello"},
    "forward_email": lambda: {"to": "owner"},
    "wait_for_email": lambda: {"timeout_seconds": 0},
}


def id_arguments(serializer, prefix=""):
    """Yield the arguments that are declared as identifiers, or whose names look like one."""
    for name, field in serializer.fields.items():
        inner = getattr(field, "child", field)
        if isinstance(inner, Arguments):
            yield from id_arguments(inner, f"{prefix}{name}.")
        elif isinstance(inner, Identifier) or re.search(r"(^|_)(ids?|cursor)$", name):
            yield prefix + name


def call_with_id(tool_name, path, value, own_id):
    """Return valid arguments for the tool, with this id in the argument at `path`."""
    name, _, inner = path.partition(".")
    arguments = OTHER_ARGUMENTS.get(tool_name, dict)()
    if "id" in ID_ARGUMENTS[tool_name]:
        arguments["id"] = own_id
    return {**arguments, name: [{inner: value}] if inner else value}


def candidates(schema, strings):
    """Return values of the schema's type, made from those strings."""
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
    """Yield a harmless call many times, with each argument in turn set to each of its candidates.

    The first of the strings is the id of the token's own mail, and the second is a private id.
    """
    properties = schema["properties"]
    always = {"unread_only": False, "timeout_seconds": 0, "body_text": "Hello", "filename": "a.txt"}
    harmless = {**always, **send_arguments(), "id": strings[0]}
    base = {name: harmless.get(name, "x") for name in properties if name in (*schema["required"], *always)}
    choices = [
        [(name, word) for word in inner["enum"]]
        for name, inner in properties.items()
        if "enum" in inner and name != "rsvp"
    ]
    for name, inner in properties.items():
        tried = WORDS[-1:] if name in ONLY_TEXT else [strings[1], *WORDS] if name in ONLY_NAMES else strings
        values = [0] if name == "timeout_seconds" else candidates(inner, tried)
        # An id is tried with every choice, such as each status. Other arguments take the choices in turn.
        combinations = list(itertools.product(*choices))
        if name == "id":
            pairs = itertools.product(values, combinations)
        else:
            pairs = zip(values, itertools.cycle(combinations))
        for value, chosen in pairs:
            yield {
                **base,
                **({"subject": unique()} if "subject" in base else {}),
                **dict(chosen),
                name: value,
            }


def calls_of(tool, strings):
    """Yield the calls to try. confirm_action gets each tool's name only with that tool's own arguments."""
    if tool.name != "confirm_action":
        yield from calls(input_schema(tool.arguments), strings)
        return
    for inner in confirmable_tools().values():
        for arguments in calls_of(inner, strings):
            yield {"tool": inner.name, "arguments": arguments}


def share_of(kind, all_calls):
    """Deal the calls out among the kinds of token, except in a long run (TEST_EXAMPLES).

    Every kind gets those that name a recipient or search for something.
    """
    usual = (None, "owner", OWNER)
    for arguments, its_turn in zip(all_calls, itertools.cycle(TOKEN_KINDS)):
        for_all = any(arguments.get(name) not in usual for name in ("to", "cc", "bcc", "reply_to", "search"))
        if LONG_RUN or for_all or its_turn == kind:
            yield arguments


@pytest.fixture
def agent(new_agent, monkeypatch):
    # Lift the limits, so that no attempt is stopped before it reaches the access checks.
    monkeypatch.setattr("email_tools.policy.loops.REPLIES_AN_HOUR", 1000)
    monkeypatch.setattr("email_tools.policy.answer_once.find_conflict", lambda reply: None)
    monkeypatch.setattr("integrations.auth.mail_runs.CONFINED_SENDS", 1000)
    monkeypatch.setattr("email_tools.tools.confirm_action.MAX_OPEN_WHEN_CONFINED", 1000)
    return new_agent(
        inbox={"trusted_authserv_id": "mx.example.com"}, key={"issues_tokens": True},
        allowlist=["*", "quagga@example.net"], hourly_limit=10_000, approval="outside_allowlist",
    )  # fmt: skip


@pytest.fixture
def private_ids(agent, new_agent):
    """Store mail in both directions that Ada's token must not read, and return its ids by kind."""
    agent.receive(mail(SECRET, SECRET, BO, {"quagga.txt": SECRET}, Message_ID="<bo@example.org>"))
    [received] = agent.messages()
    reply = {"subject": SECRET, "body_text": SECRET, "in_reply_to_inbound_id": received["id"]}
    sent = agent.send(to=BO, bcc=[ADA], **reply)
    other_agent = new_agent(inboxes=[agent.name], allowlist=["*"])
    Integration.objects.filter(name=other_agent.name).update(inbox=agent.inbox)
    by_other_agent = other_agent.send(to=BO, bcc=[ADA], **reply)
    headers = {"To": "quagga@example.net", "Bcc": ADA, "In_Reply_To": "<bo@example.org>"}
    by_person = poll(agent, answer(SECRET, body=SECRET, files={"quagga.txt": SECRET}, **headers))
    work()
    assert agent.status(sent["message_id"]) == "sent"
    scheduled = agent.send(to=BO, bcc=[ADA], idempotency_key="key", send_in="1d", **reply)
    for_subscriber = agent.token(subscriber=ADA).send(
        to=ADA, subject=SECRET, body_text=SECRET, send_in="1d", headers={"In-Reply-To": "<bo@example.org>"}
    )
    action = agent.call("confirm_action", tool="send_email", arguments={"to": BO, **reply})
    return {
        "received": received["id"],
        "thread": received["thread_id"],
        "attachment": received["attachments"][0]["id"],
        "sent": sent["message_id"],
        "by person": str(by_person.uid),
        "person's attachment": f"{by_person.uid}-1",
        "by other agent": by_other_agent["message_id"],
        "scheduled": scheduled["message_id"],
        "scheduled for subscriber": for_subscriber["message_id"],
        "action": action["action_id"],
    }


@pytest.fixture
def token(kind, agent, private_ids, listen, run_for):
    """A confined token, issued after Ada has joined Bo's thread by naming his mail in In-Reply-To."""
    listen(agent)
    verdict = VERIFIED if kind == "verified listener" else b""
    listeners_token = run_for(agent, verdict + mail("Help", In_Reply_To="<bo@example.org>"))
    if "listener" in kind:
        return listeners_token
    return agent.token(confined=True, max_sends=1000, subscriber=ADA if kind == "subscriber" else None)


def test_every_tool_and_id_argument_is_listed():
    found = {name: set(id_arguments(serializer_for(tool.arguments))) for name, tool in TOOLS.items()}
    # A content id is a label inside the mail being sent, and names nothing stored.
    found = {name: paths - {"attachments.content_id"} for name, paths in found.items()}
    assert found == {name: set(arguments) for name, arguments in ID_ARGUMENTS.items()}


@pytest.mark.parametrize("kind", TOKEN_KINDS)
def test_a_private_id_is_refused_just_like_an_unknown_one(agent, private_ids, token):
    own_id = agent.messages()[0]["id"]
    cases = [
        (tool, path, private_ids[id_kind])
        for tool, arguments in ID_ARGUMENTS.items()
        for path, id_kinds in arguments.items()
        for id_kind in id_kinds
    ]
    for tool, path, private_id in cases:
        private, unknown = (call_with_id(tool, path, value, own_id) for value in (private_id, str(uuid4())))
        response = token.post(tool, **private)
        assert response.status_code == (400 if path == "cursor" else 404), (tool, path)
        assert response.json() == token.post(tool, **unknown).json(), (tool, path)
        if tool in confirmable_tools():
            refused(token.post("confirm_action", tool=tool, arguments=private), 404, "not_found")
    # The same calls work with the agent's key, so it was the confinement that refused them.
    for tool, path, private_id in cases:
        agent.call(tool, **call_with_id(tool, path, private_id, own_id))


@pytest.mark.slow
@pytest.mark.parametrize("kind", TOKEN_KINDS)
def test_no_call_shows_private_mail_or_reaches_anyone_else(agent, private_ids, token, provider, kind):
    sent_before = len(provider.sent)
    own_id = agent.messages()[0]["id"]
    strings = [own_id, *private_ids.values(), *WORDS]
    answers = [token.api("GET", f"/api/v1/attachments/{value}") for value in private_ids.values()]
    for tool in TOOLS.values():
        responses = []
        for arguments in share_of(kind, calls_of(tool, strings)):
            responses.append(response := token.post(tool.name, **arguments))
            if "action_id" in response.json():
                answers.append(token.post("commit_action", action_id=response.json()["action_id"]))
        # A tool whose every call is invalid has not been tested. Teach `calls_of` its arguments.
        assert {200, 404} & {response.status_code for response in responses}, tool.name
        answers += responses

    assert {response.status_code for response in answers} >= {200, 400, 403, 404}
    assert [
        response.content
        for response in answers
        if response.status_code >= 500 or b"quagga" in response.content
    ] == []
    for id_kind in ("scheduled", "scheduled for subscriber"):
        assert agent.status(private_ids[id_kind]) == "scheduled"
    for waiting in OutboundMessage.objects.filter(status="pending_approval"):
        assert waiting.draft and set(waiting.recipients) <= {OWNER, ADA}
    work()
    reached = {
        address
        for sent in provider.sent[sent_before:]
        for address in (*sent.recipients, sent.payload.get("ReplyTo", OWNER))
    }
    assert reached == ({OWNER} if kind == "public form" else {OWNER, ADA})
    assert not any("quagga" in str(sent.payload) for sent in provider.sent[sent_before:])
