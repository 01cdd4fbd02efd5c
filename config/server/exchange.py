"""One request and its response, on the event loop.

A small body that comes right behind its headers goes to Django at once. For any other, Django first runs
without the body. The view checks the key and the stated size, and either refuses or raises BodyNeeded.
Only then is the body received, and Django runs again with all of it.

A request that waits for mail is set aside here, without a thread, until it is woken and Django runs again.
"""

import asyncio
import logging
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from tornado.http1connection import HTTP1Connection
from tornado.httputil import (
    HTTPHeaders,
    HTTPMessageDelegate,
    RequestStartLine,
    ResponseStartLine,
    format_timestamp,
)
from tornado.iostream import StreamClosedError

from config.server import wsgi
from config.server.spool import Spool
from inboxes.waiting.calls import Suspended, WebRequest
from integrations.lib.errors import Refusal
from integrations.lib.http import BodyNeeded, PendingBody, as_refusal, request_too_large

if TYPE_CHECKING:
    from config.server.worker import Server

logger = logging.getLogger("mailward.web")

CHUNK_BYTES = 64 * 1024
# How long a body of at most one chunk may lag behind its headers before Django is asked without it.
SMALL_BODY_SECONDS = 0.1
# A transfer may pause for this long, and may fall this far behind the minimum rate.
STALL_SECONDS = 20.0
MIN_BYTES_PER_SECOND = 8 * 1024
# How long the rest of a refused body is thrown away. Closing at once could reset the connection
# before the client has read the refusal (RFC 9112, section 9.6).
LINGER_SECONDS = 5.0


class Deadline:
    """When a transfer is given up. Progress moves it, but never to more than STALL_SECONDS from now."""

    def __init__(self) -> None:
        self._at = time.monotonic() + STALL_SECONDS

    def extend(self, transferred: int) -> None:
        self._at = min(self._at + transferred / MIN_BYTES_PER_SECOND, time.monotonic() + STALL_SECONDS)

    @property
    def seconds_left(self) -> float:
        return self._at - time.monotonic()


class Exchange(HTTPMessageDelegate):
    """Receives one request from Tornado, has Django handle it in a thread, and sends the response."""

    def __init__(self, server: "Server", connection: HTTP1Connection) -> None:
        self.server = server
        self.connection = connection
        self.cleanup = ExitStack()
        self.body = self.cleanup.enter_context(closing(Spool(server.quota)))
        self.limit = CHUNK_BYTES
        self.deadline = Deadline()
        self.may_read = asyncio.Event()
        # Set once the body is complete, or the client has gone, or there is a refusal.
        self.body_ended = asyncio.Event()
        # Set once the client has nothing more to send.
        self.client_done = asyncio.Event()
        self.complete = False
        self.refusal: Refusal | None = None
        self.answered = False
        # Set when a request that waits for mail should run again, or its client has gone.
        self.woken = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, self.woken.set)
        self.request = WebRequest(server.watcher, wake, is_disconnected=connection.stream.closed)

    # Tornado calls the next four methods as the request arrives.

    async def headers_received(
        self, start_line: RequestStartLine | ResponseStartLine, headers: HTTPHeaders
    ) -> None:
        assert isinstance(start_line, RequestStartLine)
        if self.server.stopped:
            # The idle connections are being closed. This request would run and then lose its response.
            self.connection.close()
            return
        self.line, self.headers = start_line, headers
        self.server.start_task(self._serve())
        await self.may_read.wait()  # Until this returns, Tornado reads no body and sends no 100 Continue.

    def data_received(self, chunk: bytes) -> None:
        if self.answered or self.refusal:
            return
        self.deadline.extend(len(chunk))
        if self.body.size + len(chunk) > self.limit:
            self._refuse(request_too_large(self.limit))
            return
        try:
            self.body.write(chunk)
        except OSError as error:
            self._refuse(_out_of_space(error))

    def finish(self) -> None:
        self.complete = True
        self.body_ended.set()
        self.client_done.set()

    def on_connection_close(self) -> None:
        self.body_ended.set()
        self.client_done.set()

    def _refuse(self, refusal: Refusal) -> None:
        self.refusal = refusal
        self.body_ended.set()

    async def _serve(self) -> None:
        try:
            try:
                response = await self._get_response()
            except StreamClosedError:
                raise
            except Exception as error:
                response = wsgi.refuse(as_refusal(error))
            self.answered = True
            self.body.close()
            await self._send(response)
        except (StreamClosedError, TimeoutError):  # The client has gone, or reads too slowly.
            self.connection.close()
        except Exception:
            logger.exception("A response could not be sent")
            self.connection.close()
        finally:
            self.answered = True
            self.may_read.set()
            self.cleanup.close()

    async def _get_response(self) -> wsgi.Response:
        stated = self.headers.get("Content-Length", "0")
        small = stated.isdecimal() and len(stated) < 10 and int(stated) <= CHUNK_BYTES
        if small and "Transfer-Encoding" not in self.headers and "Expect" not in self.headers:
            self.may_read.set()
            await _wait(self.body_ended, SMALL_BODY_SECONDS)
        if not self.body_ended.is_set():
            try:
                return await self._call_django({"wsgi.input": PendingBody()})
            except BodyNeeded as needed:
                self.limit = needed.limit
            await self._receive_body()
        if self.refusal:
            raise self.refusal
        if not self.complete:  # Part of a mail must never be stored as the mail.
            raise _timed_out()
        try:
            with suppress(Suspended):
                return await self._call_with_body()
            return await self._resume_when_woken()
        finally:
            if self.request.waiter:
                self.server.watcher.remove(self.request.waiter)

    async def _resume_when_woken(self) -> wsgi.Response:
        assert self.request.waiter
        self.connection.set_close_callback(self.woken.set)
        while not self.request.is_disconnected():
            await _wait(self.woken, self.request.waiter.deadline - time.monotonic())
            self.woken.clear()
            async with self.server.resumed:
                if not self.request.is_disconnected():
                    with suppress(Suspended):
                        return await self._call_with_body()
        raise StreamClosedError

    async def _call_with_body(self) -> wsgi.Response:
        self.body.file.seek(0)
        return await self._call_django({"wsgi.input": self.body.file, "CONTENT_LENGTH": str(self.body.size)})

    async def _receive_body(self) -> None:
        self.deadline = Deadline()
        self.may_read.set()
        while not self.body_ended.is_set() and self.deadline.seconds_left > 0:
            await _wait(self.body_ended, self.deadline.seconds_left)

    async def _call_django(self, body: dict[str, Any]) -> wsgi.Response:
        context: Any = self.connection.context
        environ = wsgi.build_environ(self.line, self.headers, context.remote_ip, self.server.port) | body
        # A POST has had its effect by now, so a full disk must not lose its answer. Only GETs give files.
        quota = self.server.quota if self.line.method == "GET" else None
        content = self.cleanup.enter_context(closing(Spool(quota)))
        is_probe = environ["PATH_INFO"].rstrip("/") == "/healthz"
        threads = self.server.health_threads if is_probe else self.server.threads
        try:
            return await threads.run(
                partial(wsgi.call, self.server.application, environ, content, self.request)
            )
        except OSError as error:
            raise _out_of_space(error) from None

    async def _send(self, response: wsgi.Response) -> None:
        headers, file = response.headers, response.body.file
        headers["Date"] = format_timestamp(time.time())
        has_content = self.line.method != "HEAD" and response.status not in (204, 304)
        if has_content:
            headers["Content-Length"] = str(response.body.size)
        keep_alive = self.complete and not self.server.stopping
        if not keep_alive:
            headers["Connection"] = "close"

        file.seek(0)
        chunk = file.read(CHUNK_BYTES) if has_content else b""
        line = ResponseStartLine("HTTP/1.1", response.status, response.reason)
        deadline = Deadline()
        await asyncio.wait_for(self.connection.write_headers(line, headers, chunk), deadline.seconds_left)
        while has_content and (chunk := file.read(CHUNK_BYTES)):
            await asyncio.wait_for(self.connection.write(chunk), deadline.seconds_left)
            deadline.extend(len(chunk))

        # A client that still waits for 100 Continue has sent no body.
        if not keep_alive and (self.may_read.is_set() or "Expect" not in self.headers):
            self.may_read.set()
            await _wait(self.client_done, LINGER_SECONDS)
        self.connection.finish()
        if not keep_alive:
            self.connection.close()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _timed_out() -> Refusal:
    refusal = Refusal("unavailable", "The request's body did not arrive in time.", hint="Send it again.")
    refusal.status = 408
    return refusal


def _out_of_space(error: OSError) -> Refusal:
    logger.warning("No space for a body in a temporary file: %s", error.strerror)
    return Refusal(
        "unavailable",
        "Mailward has no room for a transfer of this size right now.",
        hint="Try the same call again in a moment. If it keeps failing, tell the operator.",
        retry_after=10,
    )
