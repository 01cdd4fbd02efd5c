"""Reads an MCP request: its JSON-RPC envelope, and the protocol version that it speaks."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from integrations.lib.errors import Refusal
from integrations.lib.http import parse_json

# A client of these MCP versions begins with an `initialize` request. The current version has no such
# handshake: each request states its version instead.
HANDSHAKE_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26"]
CURRENT_VERSION = "2026-07-28"
VERSIONS = [CURRENT_VERSION, *HANDSHAKE_VERSIONS]
# The only version with JSON-RPC batches. It is assumed when a request has no version header.
BATCH_VERSION = "2025-03-26"
MAX_BATCH_SIZE = 20

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"


class RpcError(Exception):
    """A JSON-RPC error, with the HTTP status under which it is sent."""

    def __init__(self, code: int, message: str, *, status: int = 400, **data: Any) -> None:
        self.status = status
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}

    def reply(self, id: str | int | None) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": id, "error": self.error}


@dataclass(frozen=True)
class Rpc:
    """One JSON-RPC message from the client."""

    # None for a notification, or for a response from the client. Neither gets a reply.
    id: str | int | None
    method: str
    params: Any


def parse(body: bytes) -> Any:
    try:
        return parse_json(body)
    except Refusal:
        raise RpcError(PARSE_ERROR, "The body is not valid JSON.") from None


def check_batch(messages: list[Any], headers: Mapping[str, str]) -> None:
    """Refuse a batch as a whole, before any of its calls has run."""
    if headers.get("MCP-Protocol-Version", BATCH_VERSION) != BATCH_VERSION:
        raise RpcError(INVALID_REQUEST, f"Only version {BATCH_VERSION} has batches. Send one object.")
    if not 1 <= len(messages) <= MAX_BATCH_SIZE:
        raise RpcError(INVALID_REQUEST, f"A batch must hold 1 to {MAX_BATCH_SIZE} messages.")
    if headers.get("Idempotency-Key"):
        raise RpcError(
            INVALID_REQUEST,
            "One Idempotency-Key header cannot stand for a batch. Give each call an `idempotency_key`.",
        )


def read(message: Any) -> Rpc:
    """Check the envelope of one parsed message, and return its parts."""
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        raise RpcError(INVALID_REQUEST, 'A message must be a JSON-RPC object, with "jsonrpc": "2.0".')
    if "method" not in message and {"result", "error"} & message.keys():
        return Rpc(None, "", {})
    if not isinstance(message.get("method"), str) or type(message.get("id", 0)) not in (str, int):
        raise RpcError(INVALID_REQUEST, "`method` must be a string, and `id` a string or an integer.")
    params = message.get("params")
    return Rpc(message.get("id"), message["method"], {} if params is None else params)


def is_current(rpc: Rpc, headers: Mapping[str, str]) -> bool:
    """Return whether the request uses the current MCP version, or raise RpcError if it is malformed.

    That version repeats parts of the body in HTTP headers, and the two must agree.
    """
    if not isinstance(rpc.params, dict):
        raise RpcError(INVALID_PARAMS, "`params` must be an object.")
    meta = rpc.params["_meta"] if isinstance(rpc.params.get("_meta"), dict) else {}
    stated = headers.get("MCP-Protocol-Version")
    if _VERSION_KEY not in meta and stated != CURRENT_VERSION:
        if stated not in (None, *HANDSHAKE_VERSIONS) and rpc.method != "initialize":
            raise _unsupported(str(stated))
        return False
    if _VERSION_KEY not in meta or not isinstance(meta.get(_CAPABILITIES_KEY), dict):
        raise RpcError(INVALID_PARAMS, f"params._meta needs {_VERSION_KEY} and {_CAPABILITIES_KEY}.")
    expected = {"MCP-Protocol-Version": meta[_VERSION_KEY], "Mcp-Method": rpc.method}
    if rpc.method == "tools/call" and rpc.params.get("name") is not None:
        expected["Mcp-Name"] = rpc.params["name"]
    for name, value in expected.items():
        if _decode_header(headers.get(name, "")) != value:
            raise RpcError(HEADER_MISMATCH, f"The header {name} is missing, or differs from the body.")
    if stated != CURRENT_VERSION:
        raise _unsupported(str(stated))
    return True


def _unsupported(version: str) -> RpcError:
    return RpcError(
        UNSUPPORTED_VERSION, "Unsupported protocol version.", supported=VERSIONS, requested=version
    )


def _decode_header(value: str) -> str:
    """MCP writes a header value that is not plain ASCII as `=?base64?...?=`."""
    if wrapped := re.fullmatch(r"=\?base64\?(.*)\?=", value):
        with suppress(ValueError):
            return base64.b64decode(wrapped[1], validate=True).decode()
    return value
