"""One HTTP request, with no redirect, retry, cookie or proxy, and with caps on its time and size."""

import io
import json
import socket
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from http.client import HTTPException
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, InvalidHeader

from integrations.network.sockets import Cutoff, Unreachable, connect, explain, tls_context

# A server may close an idle connection just as we write to it, and then nobody knows whether it read
# the request. So only a connection that was in use a moment ago is used again.
_REUSE_SECONDS = 1


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)
    # There was more than the caller would take.
    cut: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def json(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(self.body), dict):
                return found
        return {}

    @property
    def retry_after(self) -> float | None:
        with suppress(InvalidHeader, ValueError, OverflowError):
            return urllib3.Retry().parse_retry_after(self.headers.get("Retry-After", ""))
        return None


@dataclass
class _Call:
    cutoff: Cutoff
    public_only: bool
    sent: bool = False


_call: ContextVar[_Call] = ContextVar("call")


class _Plain(HTTPConnection):
    _used_at = 0.0
    _pending: list[bytes]

    def _new_conn(self) -> socket.socket:
        call = _call.get()
        connection = connect(self.host, self.port, call.cutoff.left, public_only=call.public_only)
        call.cutoff.watch(connection)
        self._used_at = 0.0
        return connection

    def request(self, *args: Any, **options: Any) -> None:
        if self._used_at and time.monotonic() - self._used_at > _REUSE_SECONDS:
            self.close()
        if self.sock is None:
            self.connect()
        elif self._used_at:
            _call.get().cutoff.watch(self.sock)
        self._pending = []
        super().request(*args, **options)
        # A small request goes in one write, so that a process that dies sends all of it or nothing.
        pending, self._pending = self._pending, []
        for piece in [b"".join(pending)] if sum(map(len, pending)) < 1 << 20 else pending:
            super().send(piece)
        _call.get().sent = True

    def send(self, data: Any) -> None:
        self._pending.append(data)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        response = super().getresponse()
        self._used_at = time.monotonic()
        return response


class _Secure(_Plain, HTTPSConnection):
    pass


class _PlainPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Plain


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Secure


def _new_pools(context: ssl.SSLContext) -> urllib3.PoolManager:
    pools = urllib3.PoolManager(num_pools=100, maxsize=64, retries=False, ssl_context=context)
    pools.pool_classes_by_scheme = {"http": _PlainPool, "https": _SecurePool}
    return pools


_shared_pools = cache(_new_pools)


def request(
    method: str,
    url: str,
    *,
    seconds: float,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    public_only: bool = False,
) -> Response:
    """With no answer it raises Unreachable. Use `public_only` unless an admin set the URL."""
    # A guarded request must not be handed a connection that was opened unguarded.
    pools = (_new_pools if public_only else _shared_pools)(tls_context("http"))
    host, port = "The server", 0
    with Cutoff(seconds) as cutoff:
        _call.set(call := _Call(cutoff, public_only))
        try:
            pool = pools.connection_from_url(url)
            host, port = pool.host, pool.port or 0
            answer = pools.urlopen(
                method, url, body=body, headers={"User-Agent": "Mailward", **(headers or {})},
                redirect=False, preload_content=False, release_conn=False, timeout=seconds,
            )  # fmt: skip
            response = _read(answer, max_bytes)
            # A body of no stated length ends the same way whether it is whole or was cut off.
            if answer.length_remaining is None and cutoff.passed:
                raise TimeoutError
            return response
        except (Unreachable, HTTPError, HTTPException, OSError, ValueError) as error:
            failure = Unreachable(explain(TimeoutError() if cutoff.passed else error, host, port))
            failure.sent = call.sent
            raise failure from None
        finally:
            if public_only:
                pools.clear()


def _read(answer: Any, max_bytes: int) -> Response:
    content = io.BytesIO()
    # Past the deadline, this call's cutoff could still shut a connection that another call has taken.
    connection, answer._connection = answer.connection, None
    try:
        while content.tell() <= max_bytes and (chunk := answer.read(1 << 16)):
            content.write(chunk)
    except BaseException:
        connection.close()
        raise
    cut = content.tell() > max_bytes
    if cut or _call.get().cutoff.left < 0.1:
        answer.close()
        connection.close()
    answer._connection = connection
    answer.release_conn()
    content.truncate(min(content.tell(), max_bytes))
    return Response(answer.status, answer.headers, content.getvalue(), cut)
