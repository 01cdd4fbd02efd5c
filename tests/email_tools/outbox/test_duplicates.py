import pytest

from email_tools.models import OutboundMessage
from tests.support.calls import refused, send_arguments
from tests.support.inprocess import pass_time


def test_a_key_gives_the_first_result_for_more_than_a_day(new_agent):
    agent, arguments = new_agent(hourly_limit=1), send_arguments(send_in="1w")
    first = agent.send(**arguments, idempotency_key="k")
    again = agent.api("POST", "/api/v1/tools/send_email", arguments, Idempotency_Key="k")
    assert again.json() == {**first, "duplicate": True}
    pass_time(hours=30)
    assert agent.send(**arguments, idempotency_key="k")["message_id"] == first["message_id"]
    refused(agent.try_send(idempotency_key="k"), 409, "idempotency_conflict")
    assert "duplicate" not in new_agent().send(**arguments, idempotency_key="k")


def test_a_key_works_as_a_header_over_mcp_too(new_agent):
    agent = new_agent()
    agent.send(idempotency_key="k")
    params = {"name": "send_email", "arguments": send_arguments()}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    result = agent.api("POST", "/mcp", call, Idempotency_Key="k").json()["result"]
    assert result["structuredContent"]["code"] == "idempotency_conflict"


def test_a_key_works_as_a_header_of_confirm_action(new_agent):
    agent = new_agent()
    agent.send(idempotency_key="k")
    call = {"tool": "send_email", "arguments": send_arguments()}
    response = agent.api("POST", "/api/v1/tools/confirm_action", call, Idempotency_Key="k")
    refused(response, 409, "idempotency_conflict")


@pytest.mark.parametrize("first_key", [None, "k"])
def test_an_identical_call_is_a_duplicate_within_the_window(new_agent, first_key):
    agent, arguments = new_agent(), send_arguments()
    first = agent.send(**arguments, idempotency_key=first_key)
    pass_time(seconds=200)
    assert agent.send(**arguments) == {**first, "duplicate": True}
    pass_time(seconds=101)
    assert "duplicate" not in agent.send(**arguments)


def test_a_new_key_or_no_window_sends_the_same_words_again(new_agent):
    arguments, agent, repeating = send_arguments(), new_agent(), new_agent(duplicate_window_seconds=0)
    for key in "ab":
        agent.send(**arguments, idempotency_key=key)
        repeating.send(**arguments)
    assert OutboundMessage.objects.count() == 4


def test_a_cancelled_mail_can_be_sent_anew(new_agent):
    agent, arguments = new_agent(), send_arguments()
    agent.call("cancel_email", message_id=agent.send(**arguments)["message_id"])
    assert "duplicate" not in agent.send(**arguments)
