"""Makes the HTTP requests to one server, and retries them where that is safe.

It uses `http.client`, which follows no redirects and lets us tell a failure to connect from a failure after
sending.
"""

import json
import re
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from time import sleep
from typing import Any
from urllib.parse import urlsplit


class Unreachable(ConnectionError):
    """No answer came from Mailward. If `maybe_done` is true, the call may still have been carried out."""

    def __init__(self, message: str, maybe_done: bool = True) -> None:
        super().__init__(message)
        self.maybe_done = maybe_done


@dataclass(frozen=True, repr=False)
class Answer:
    status: int
    body: bytes

    def parsed(self) -> dict[str, Any]:
        """Return the result or refusal. Anything else, like a proxy's error page, raises Unreachable."""
        try:
            value = json.loads(self.body)
        except ValueError:
            value = None
        if isinstance(value, dict):
            if self.status == 200 and ("ok" in value or "tools" in value):
                return value
            if self.status >= 400 and {"error", "code", "details"} <= value.keys():
                return value
        advice = "Redirects are not followed: give the final URL." if self.status // 100 == 3 else ""
        raise Unreachable(f"The answer (HTTP {self.status}) is not Mailward's. {advice}".strip())


class Transport:
    def __init__(
        self, url: str, key: str, timeout: float, retries: int, ssl_context: ssl.SSLContext | None
    ) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("The URL must be http(s)://host[:port][/path], without a user or password.")
        # Checked here because http.client would quote a bad header, key and all, in its error.
        if not re.fullmatch(r"[ -~]+", key := key.strip()):
            raise ValueError("The key must be one line of printable ASCII.")
        self._host, self._port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        self._prefix = parts.path.rstrip("/")
        self._key, self._timeout, self._retries = key, timeout, retries
        self._tls = (ssl_context or ssl.create_default_context()) if parts.scheme == "https" else None
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"

    def request(
        self,
        path: str,
        body: dict[str, Any] | None = None,
        *,
        repeatable: bool,
        wait_seconds: float = 0,
        method: str = "",
    ) -> Answer:
        """Send a request. Without a `method` it is a GET, or a POST if there is a body.

        A request that is not `repeatable` is retried only if it never connected. `wait_seconds` is how
        long the server may hold its answer back, and is added to the timeout.
        """
        data = None if body is None else json.dumps(body).encode()
        method = method or ("GET" if data is None else "POST")
        attempt, maybe_done = 0, False
        while True:
            last = attempt >= self._retries
            try:
                answer = self._once(method, path, data, wait_seconds)
            except Unreachable as error:
                maybe_done = error.maybe_done = maybe_done or error.maybe_done
                if last or (maybe_done and not repeatable):
                    raise
            else:
                # Mailward answers 408 when an upload stalls.
                temporary = answer.status == 408 or answer.status >= 500
                if not temporary or last or not repeatable:
                    return answer
                maybe_done = True
            sleep(min(0.5 * 2**attempt, 8))
            attempt += 1

    def _once(self, method: str, path: str, data: bytes | None, wait_seconds: float) -> Answer:
        headers = {
            "Authorization": f"Bearer {self._key}",
            "Content-Type": "application/json",
            "User-Agent": "mailward-client",
        }
        with closing(self._connection()) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise Unreachable(f"Could not connect to {self.url}: {error}", False) from None
            try:
                # The server may refuse and close before the upload ends. Its response can still be read.
                with suppress(ConnectionError, ssl.SSLEOFError):
                    connection.request(method, f"{self._prefix}/api/v1/{path}", data, headers)
                if wait_seconds and connection.sock:
                    connection.sock.settimeout(self._timeout + wait_seconds)
                with connection.getresponse() as response:
                    return Answer(response.status, response.read())
            except (OSError, HTTPException) as error:
                # Give only the error's type, because its text can quote whatever the other side sent.
                raise Unreachable(f"No whole answer came from {self.url}: {type(error).__name__}") from None

    def _connection(self) -> HTTPConnection:
        if self._tls:
            return HTTPSConnection(self._host, self._port, timeout=self._timeout, context=self._tls)
        return HTTPConnection(self._host, self._port, timeout=self._timeout)
