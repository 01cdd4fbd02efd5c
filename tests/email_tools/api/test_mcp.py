"""The protocol's edges. tests/live drives the official client."""

import json

import pytest

from tests.support.calls import send_arguments
from tests.support.inprocess import logged

VERSION = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}
CURRENT = {"MCP_Protocol_Version": VERSION, "Mcp_Method": "tools/list"}
NOTIFICATION = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def test_malformed_requests_get_the_protocols_errors(new_agent):
    agent = new_agent()
    future = rpc("tools/list", _meta={**META, "io.modelcontextprotocol/protocolVersion": "2099-01-01"})
    for body, headers, status, code in [
        (b"{", {}, 400, -32700),
        ([rpc("ping")], CURRENT, 400, -32600),
        ({"id": 7, "method": "ping"}, {}, 400, -32600),
        ({**rpc("ping"), "id": None}, {}, 400, -32600),
        ({**rpc("ping"), "method": 1}, {}, 400, -32600),
        ({**rpc("tools/call"), "params": []}, {}, 400, -32602),
        (rpc("resources/list"), {}, 200, -32601),
        (rpc("tools/call", name=["x"]), {}, 200, -32602),
        (rpc("ping"), {"MCP_Protocol_Version": "1999-01-01"}, 400, -32022),
        (rpc("ping"), {"Origin": "https://elsewhere.example"}, 403, -32600),
        (rpc("tools/list"), CURRENT, 400, -32602),
        (rpc("tools/list", _meta=META), {"MCP_Protocol_Version": VERSION}, 400, -32020),
        (
            rpc("tools/call", name="check_email", _meta=META),
            {**CURRENT, "Mcp_Method": "tools/call"},
            400,
            -32020,
        ),
        (future, {**CURRENT, "MCP_Protocol_Version": "2099-01-01"}, 400, -32022),
        (rpc("ping", _meta=META), {**CURRENT, "Mcp_Method": "ping"}, 404, -32601),
    ]:
        response = agent.api("POST", "/mcp", body, **headers)
        assert (response.status_code, response.json()["error"]["code"]) == (status, code), body


def test_notifications_other_methods_and_strangers(new_agent):
    agent = new_agent()
    response = agent.api("POST", "/mcp/", {"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (response.status_code, response.content) == (202, b"")
    assert [agent.api(method, "/mcp").status_code for method in ("GET", "DELETE")] == [405, 405]
    assert agent.using("forged").api("POST", "/mcp", rpc("ping")).status_code == 401


@pytest.mark.parametrize(("asked", "agreed"), [("2025-03-26", "2025-03-26"), ("2024-11-05", "2025-11-25")])
def test_the_handshake_agrees_on_a_version(new_agent, asked, agreed):
    result = new_agent().api("POST", "/mcp", rpc("initialize", protocolVersion=asked)).json()["result"]
    assert result["protocolVersion"] == agreed


def test_a_refusal_is_a_result_with_the_rest_body(new_agent):
    agent, arguments = new_agent(), send_arguments(to="x@example.edu")
    result = agent.api("POST", "/mcp", rpc("tools/call", name="send_email", arguments=arguments)).json()[
        "result"
    ]
    assert result["isError"] is True
    assert (
        result["structuredContent"]
        == json.loads(result["content"][0]["text"])
        == agent.post("send_email", **arguments).json()
    )


@pytest.mark.parametrize("params", [5, True, 1.5, "arguments", ["arguments"]])
def test_params_that_are_no_object_are_invalid(new_agent, params):
    response = new_agent().api("POST", "/mcp", {**rpc("tools/call"), "params": params})
    assert (response.status_code, response.json()["id"]) == (400, 7)
    assert response.json()["error"]["code"] == -32602


@pytest.mark.every_database
def test_no_odd_value_in_any_place_is_a_server_error(new_agent):
    agent = new_agent()
    for odd in (None, True, 5, 1.5, "", "\ud800\0", [], [[]], {}, {"name": {}}):
        messages = [
            odd,
            *({**rpc("ping"), member: odd} for member in ("jsonrpc", "id", "method", "params")),
            rpc("initialize", protocolVersion=odd),
            rpc("tools/list", _meta=odd),
            rpc("tools/list", _meta=dict.fromkeys(META, odd)),
            rpc("tools/call", name=odd),
            rpc("tools/call", name="send_email", arguments=odd),
            rpc("tools/call", name="confirm_action", arguments={"tool": odd, "arguments": odd}),
        ]
        for body in (*messages, messages):
            response = agent.api("POST", "/mcp", json.dumps(body).encode())
            assert response.status_code in (200, 400), body
            assert b'"code": "internal_error"' not in response.content, body
            assert b'"jsonrpc": "2.0"' in response.content, body


@pytest.mark.parametrize("headers", [{}, {"MCP_Protocol_Version": "2025-03-26"}])
def test_each_request_of_a_batch_gets_its_own_reply(new_agent, headers):
    batch = [
        {**rpc("tools/call", name="send_email", arguments=send_arguments()), "id": "send"},
        NOTIFICATION,
        5,
        {**rpc("initialize"), "id": "start"},
        {**rpc("ping"), "params": 5},
        {**rpc("ping"), "id": 0},
    ]
    sent, *errors, pong = new_agent().api("POST", "/mcp", batch, **headers).json()
    assert (sent["id"], sent["result"]["structuredContent"]["status"]) == ("send", "queued")
    codes = [(reply["id"], reply["error"]["code"]) for reply in errors]
    assert codes == [(None, -32600), ("start", -32600), (7, -32602)]
    assert pong == {"jsonrpc": "2.0", "id": 0, "result": {}}


def test_a_batch_of_notifications_gets_no_reply(new_agent):
    response = new_agent().api("POST", "/mcp", [NOTIFICATION, NOTIFICATION])
    assert (response.status_code, response.content) == (202, b"")


def test_a_refused_batch_runs_none_of_its_calls(new_agent):
    agent, send = new_agent(), rpc("tools/call", name="send_email", arguments=send_arguments())
    for batch, headers in [
        ([], {}),
        ([send] * 21, {}),
        ([send], {"MCP_Protocol_Version": "2025-06-18"}),
        ([send], {"Idempotency_Key": "one for all"}),
    ]:
        response = agent.api("POST", "/mcp", batch, **headers)
        assert (response.status_code, response.json()["error"]["code"]) == (400, -32600)
    assert logged("email.queued") == []
