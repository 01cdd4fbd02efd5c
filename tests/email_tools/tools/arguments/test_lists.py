import json

import pytest
from rest_framework.serializers import ListField

from email_tools.models import OutboundMessage
from email_tools.tools.arguments.base import Items, validate
from email_tools.tools.registry import TOOLS
from tests.support.calls import ADA, BO, refused, send_arguments

FILE = {"filename": "a.txt", "content": "aGk="}
HEADER = {"name": "X-A", "value": "1"}


def sending(**arguments):
    return validate(TOOLS["send_email"].arguments, send_arguments(subject="Hi", **arguments))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("send_email", send_arguments(send_in="1h", reply_to=ADA, idempotency_key="k")),
        ("check_email", {"unread_only": False, "limit": 5, "since": "2026-03-10", "from": ADA, "query": "x"}),
        ("read_email", {"id": "x", "offset": 0}),
        ("confirm_action", {"tool": "send_email", "arguments": send_arguments()}),
    ],
)
def test_a_list_of_one_stands_for_its_item(tool, arguments):
    listed = {name: [value] for name, value in arguments.items()}
    assert validate(TOOLS[tool].arguments, listed) == validate(TOOLS[tool].arguments, arguments)


@pytest.mark.parametrize(
    ("name", "items", "other_forms"),
    [
        ("cc", [ADA], [ADA]),
        ("attachments", [FILE], [FILE, {**FILE, "filename": ["a.txt"]}]),
        ("headers", [HEADER], [{"X-A": "1"}, [{"X-A": "1"}], {"X-A": ["1"]}]),
    ],
)
def test_one_item_stands_for_a_list(name, items, other_forms):
    for form in [*other_forms, json.dumps(items)]:
        assert sending(**{name: form}) == sending(**{name: items}), form


def test_a_map_with_the_keys_name_and_value_is_two_headers_as_in_release_0_1():
    assert sending(headers=HEADER)["headers"] == {"name": "X-A", "value": "1"}


def test_every_list_argument_takes_one_item_too():
    fields = [field for tool in TOOLS.values() for field in tool.arguments().fields.values()]
    assert {isinstance(field, Items) for field in fields if isinstance(field, ListField)} == {True}


def test_an_empty_list_is_an_absent_value():
    assert sending(reply_to=[], body_html=[None], send_in=[""]) == sending()


def test_several_values_are_refused_where_one_is_wanted(new_agent):
    details = refused(new_agent().try_send(reply_to=[ADA, BO]), 400, "invalid_arguments")
    assert details["fields"] == {"reply_to": ["This takes one value, not a list of several."]}


@pytest.mark.parametrize("write", [json.dumps, lambda arguments: [arguments]])
def test_the_idempotency_header_reaches_a_confirmed_call_in_any_form(new_agent, write):
    agent, arguments = new_agent(), send_arguments()
    body = {"tool": ["send_email"], "arguments": write(arguments)}
    action = agent.api("POST", "/api/v1/tools/confirm_action", body, Idempotency_Key="k").json()
    assert action["preview"]["idempotency_key"] == "k"
    body = {**arguments, "idempotency_key": ["k"]}
    assert agent.api("POST", "/api/v1/tools/send_email", body, Idempotency_Key="k").status_code == 200


def test_headers_called_name_and_value_are_sent_as_previewed(new_agent):
    agent, headers = new_agent(), {"name": "X-A", "value": "1"}
    arguments = send_arguments(headers=[{"name": name, "value": value} for name, value in headers.items()])
    action = agent.call("confirm_action", tool="send_email", arguments=arguments)
    agent.call("commit_action", action_id=action["action_id"])
    assert action["preview"]["headers"] == headers
    assert headers.items() <= OutboundMessage.objects.get().headers.items()
