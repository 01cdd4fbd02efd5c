"""The protocol's edges. tests/live drives the official client."""

import json

import pytest

from tests.support.calls import letter

VERSION = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}
CURRENT = {"MCP_Protocol_Version": VERSION, "Mcp_Method": "tools/list"}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def test_malformed_requests_get_the_protocols_errors(new_agent):
    agent = new_agent()
    future = rpc("tools/list", _meta={**META, "io.modelcontextprotocol/protocolVersion": "2099-01-01"})
    for body, headers, status, code in [
        (b"{", {}, 400, -32700),
        ([rpc("ping")], {}, 400, -32600),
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
    agent, arguments = new_agent(), letter(to="x@example.edu")
    result = agent.api("POST", "/mcp", rpc("tools/call", name="send_email", arguments=arguments)).json()[
        "result"
    ]
    assert result["isError"] is True
    assert (
        result["structuredContent"]
        == json.loads(result["content"][0]["text"])
        == agent.post("send_email", **arguments).json()
    )
