"""Other people's clients against a running server."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client

from tests.support.calls import ADA, mail, send_arguments
from tests.support.product import installation

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("product")) as product:
        product.web()
        yield product


@pytest.mark.parametrize(("mode", "year"), [("legacy", "2025"), ("auto", "2026")])
def test_the_official_mcp_client(running, mode, year):
    agent = running.agent()
    agent.receive(mail("Over MCP"))

    async def converse():
        async with (
            create_mcp_http_client(headers={"Authorization": f"Bearer {agent.key}"}) as http,
            Client(streamable_http_client(f"{agent.url}/mcp", http_client=http), mode=mode) as client,
        ):
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert client.protocol_version.startswith(year)
            assert (
                tools["check_email_status"].annotations.read_only_hint and tools["send_email"].output_schema
            )
            sent = await client.call_tool("send_email", send_arguments())
            assert sent.structured_content == json.loads(sent.content[0].text) and not sent.is_error
            refusal = await client.call_tool("send_email", send_arguments(to=ADA))
            assert refusal.is_error and refusal.structured_content["code"] == "recipient_not_allowed"
            return (await client.call_tool("check_email", {})).structured_content

    assert asyncio.run(converse())["messages"][0]["subject"] == "Over MCP"


def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema(running, tmp_path):
    # The one host that it may attach from is this server, whose private address is then refused.
    agent = running.agent(key={"issues_tokens": True}, allowlist=["*"], attachment_hosts=["127.0.0.1"])
    agent.receive(mail(files={"a.txt": "Text"}))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"), "run", f"{agent.url}/api/schema",
            "--url", agent.url, "--exclude-tag", "Management",
            "--header", f"Authorization: Bearer {agent.key}", "--checks", checks, "--seed", "1",
            "--max-examples", "10", "--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all",
        ],
        env={**os.environ, "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py"))},
        cwd=tmp_path, capture_output=True, text=True, timeout=900,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
