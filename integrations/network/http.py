"""Makes one HTTP request, with limits on its time and size, and without redirects, retries or cookies."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Url, parse_url

from integrations.network import connections
from integrations.network.connections import Connection, Route
from integrations.network.proxy import WRONG_LOGIN, proxy_for
from integrations.network.sockets import Cutoff, Unreachable, explain, tls_context

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)
    # The body was longer than `max_bytes`, and has been truncated.
    cut: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def json(self) -> dict[str, Any]:
        """The parsed body, or an empty dict if the body is not a JSON object."""
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(self.body), dict):
                return found
        return {}

    @property
    def retry_after(self) -> float | None:
        with suppress(InvalidHeader, ValueError, OverflowError):
            return urllib3.Retry().parse_retry_after(self.headers.get("Retry-After", ""))
        return None


def request(
    method: str,
    url: str,
    *,
    seconds: float,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    public_only: bool,
) -> Response:
    """Send a request and return its response, whatever the status. Raise Unreachable if none arrives.

    `public_only` refuses private addresses. Set it unless an admin chose the URL.
    """
    try:
        parts = parse_url(url)
        route = _route(parts, public_only)
    except ValueError:
        raise Unreachable("This is not a valid http:// or https:// URL.") from None
    connection, sent = None, False
    try:
        with Cutoff(seconds) as cutoff:
            connection = connections.take(route, cutoff)
            connection.timeout = seconds
            _prepare(connection, method, parts, headers or {}, body)
            # A server may refuse a request before it has read all of it. Its response can still be read.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.flush()
                sent = True
            response = _read(connection, max_bytes, cutoff)
    except (Unreachable, HTTPError, HTTPException, OSError, ValueError) as error:
        if connection:
            connection.close()
        failure = Unreachable(explain(TimeoutError() if cutoff.passed else error, route.host, route.port))
        failure.sent = sent
        raise failure from None
    # After an interim response (1xx) the real one is still to come, and the next request would read it.
    finished = sent and response.status >= 200 and not response.cut and not cutoff.passed
    # With `public_only` the host's address is checked for each request, so the connection is not kept.
    if finished and not public_only:
        connections.give_back(connection)
    else:
        connection.close()
    if route.proxy and not route.tls and response.status == 407:
        raise Unreachable(WRONG_LOGIN)
    return response


def _route(url: Url, public_only: bool) -> Route:
    if url.scheme not in _DEFAULT_PORTS or not url.host:
        raise ValueError
    host, port = url.host.strip("[]"), url.port or _DEFAULT_PORTS[url.scheme]
    tls = tls_context("http") if url.scheme == "https" else None
    return Route(host, port, tls, proxy_for(host, port), public_only)


def _prepare(
    connection: Connection, method: str, url: Url, headers: Mapping[str, str], body: bytes | None
) -> None:
    route, target = connection.route, url.request_uri
    host = str(url.host).rstrip(".")
    if route.port != _DEFAULT_PORTS[str(url.scheme)]:
        host += f":{route.port}"
    headers = {"Host": host, "User-Agent": "Mailward", **headers}
    if route.proxy and not route.tunnelled:
        target = f"http://{host}{target}"
        headers = {**headers, **route.proxy.headers}
    connection.request(method, target, body=body, headers=headers, preload_content=False)


def _read(connection: Connection, max_bytes: int, cutoff: Cutoff) -> Response:
    content = io.BytesIO()
    with connection.getresponse() as answer:
        while content.tell() <= max_bytes and (chunk := answer.read(1 << 16)):
            content.write(chunk)
    # Without a Content-Length, a body that the cutoff ended looks just like a complete one.
    if answer.length_remaining is None and cutoff.passed:
        raise TimeoutError
    cut = content.tell() > max_bytes
    content.truncate(min(content.tell(), max_bytes))
    return Response(answer.status, answer.headers, content.getvalue(), cut)
