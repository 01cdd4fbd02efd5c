"""Calls Django for one request, in a request thread, and collects its whole response."""

import re
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from django.db import close_old_connections
from tornado.httputil import HTTPHeaders, RequestStartLine

from config.server.spool import Spool
from inboxes.waiting.calls import Suspended, WebRequest, current_request
from integrations.lib.errors import Refusal
from integrations.lib.http import BodyNeeded, refusal_response

Application = Callable[..., Any]


@dataclass
class Response:
    status: int
    reason: str
    headers: HTTPHeaders
    body: Spool


def build_environ(line: RequestStartLine, headers: HTTPHeaders, client: str, port: int) -> dict[str, Any]:
    """The WSGI environment of PEP 3333, without the body."""
    path, _, query = line.path.partition("?")
    path = re.sub(r"^https?://[^/]*", "", path)  # A proxy may send the whole URL.
    local_https = client in ("127.0.0.1", "::1") and headers.get("X-Forwarded-Proto") == "https"
    environ: dict[str, Any] = {
        "REQUEST_METHOD": line.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote(path, encoding="latin-1"),
        "QUERY_STRING": query,
        "REMOTE_ADDR": client,
        "SERVER_NAME": "localhost",
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": line.version,
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "https" if local_https else "http",
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for name, value in headers.items():
        # X_Forwarded_For would otherwise pass for the X-Forwarded-For that a proxy sets.
        if "_" not in name:
            key = name.upper().replace("-", "_")
            environ[key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"] = value
    return environ


def call(application: Application, environ: dict[str, Any], body: Spool, request: WebRequest) -> Response:
    """Write the response's content to `body`.

    Raises BodyNeeded if the view asks for a pending body, and Suspended if it waits for mail.
    """
    response = Response(500, "", HTTPHeaders(), body)

    def start_response(status: str, headers: list[tuple[str, str]]) -> None:
        code, _, response.reason = status.partition(" ")
        response.status = int(code)
        for name, value in headers:
            response.headers.add(name, value.strip())

    token = current_request.set(request)
    try:
        content = application(environ, start_response)
    except (BodyNeeded, Suspended):
        close_old_connections()  # Django does this only when it closes a response.
        raise
    finally:
        current_request.reset(token)
    with closing(content):
        for chunk in content:
            body.write(chunk)
    return response


def refuse(refusal: Refusal) -> Response:
    """The server's own answer, in the same shape as a view's."""
    answer = refusal_response(refusal)
    body = Spool(quota=None)
    body.write(answer.content)
    return Response(answer.status_code, answer.reason_phrase, HTTPHeaders(answer.headers), body)
