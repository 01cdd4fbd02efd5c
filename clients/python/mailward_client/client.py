"""The synchronous client, and an async one that runs it in a thread."""

import asyncio
import inspect
import re
import ssl
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, Literal, Protocol, TypeVar, Unpack
from urllib.parse import urlencode

from . import claims
from .claims import Claim, ClaimOptions
from .idempotency import GeneratedKeys, absent
from .transport import Transport

# What a call returns: `{"ok": True, ...}`, or a refusal with the keys "error", "code" and "details".
Result = dict[str, Any]
Style = Literal["openai", "openai-responses", "anthropic"]
R_co = TypeVar("R_co", covariant=True)

# Tools that take an idempotency key. The client makes sure that they have one, so they are safe to retry.
_SENDING = frozenset(["send_email", "reply_email", "forward_email"])
# Other tools that are safe to retry, because a second call has no further effect.
_REPEATABLE = frozenset(
    [
        "check_email_status",
        "confirm_action",
        "commit_action",
        "read_email",
        "read_attachment",
        "list_threads",
        "read_thread",
    ]
)
# The longest that the server lets a call wait for mail.
_MAX_WAIT_SECONDS = 55
# A safe URL path segment. Tool names and ids come from models, and must not be able to change the route.
_SEGMENT = re.compile(r"[A-Za-z0-9_-]{1,200}")


def _not_found(what: str, hint: str) -> Result:
    return {"error": f"There is no such {what}.", "code": "not_found", "details": {"hint": hint}}


def _is_repeatable(name: str, arguments: Mapping[str, Any]) -> bool:
    """Return whether a call can be retried although its first attempt may have been carried out."""
    # A retry of these two would skip the mail that the first attempt marked as read.
    if name == "check_email":
        return not arguments.get("mark_read")
    if name == "wait_for_email":
        return arguments.get("mark_read") is False
    # A retry could close the thread, or mark it as read, over mail that arrived in between.
    if name == "update_thread":
        return absent(arguments.get("status")) and arguments.get("unread") is None
    return name in _SENDING or name in _REPEATABLE


async def _in_own_thread(call: Callable[[], Result]) -> Result:
    """Run a call that waits. asyncio's shared pool is small, so a few of them would hold up all others."""
    pool = ThreadPoolExecutor(1)
    try:
        return await asyncio.get_running_loop().run_in_executor(pool, call)
    finally:
        pool.shutdown(wait=False)


class Tool(Protocol[R_co]):
    def __call__(self, arguments: Mapping[str, Any] | None = None, /, **more: Any) -> R_co: ...


class Tools(Generic[R_co]):
    """Offers each tool as an attribute, looked up by name, so a newer server's tools need no newer client."""

    def __init__(self, call: Callable[..., R_co]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Tool[R_co]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._call, name)


class Mailward:
    """A client for one Mailward server and API key.

    A call that the server refuses returns the refusal. A call that gets no answer from Mailward raises
    `Unreachable`.
    """

    def __init__(
        self,
        url: str,
        key: str,
        *,
        timeout: float = 60,
        retries: int = 3,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self._transport = Transport(url, key, timeout, retries, ssl_context)
        self._options: dict[str, Any] = {"timeout": timeout, "retries": retries, "ssl_context": ssl_context}
        self._keys = GeneratedKeys()
        self.url = self._transport.url
        self.tools: Tools[Result] = Tools(self.call)

    def __repr__(self) -> str:
        return f"Mailward({self.url!r})"

    def call(self, name: str, arguments: Mapping[str, Any] | None = None, /, **more: Any) -> Result:
        """Run a tool by name. Keyword arguments override those in `arguments`."""
        if not _SEGMENT.fullmatch(name):
            return _not_found("tool", "Use a name from the list of tools.")
        body = {**(arguments or {}), **more}
        if name in _SENDING and absent(body.get("idempotency_key")):
            body["idempotency_key"] = self._generated_key(name, body)
        repeatable = _is_repeatable(name, body)
        wait = _MAX_WAIT_SECONDS if name == "wait_for_email" else 0
        answer = self._transport.request(f"tools/{name}", body, repeatable=repeatable, wait_seconds=wait)
        result = answer.parsed()
        self._keys.observe(body.get("idempotency_key"), result)
        return result

    def _generated_key(self, name: str, arguments: Mapping[str, Any]) -> str:
        if message_id := self._keys.earlier_mail(name, arguments):
            # The server cancels an outdated reply by itself. If this call shows that the earlier mail was
            # cancelled or has failed, its key is forgotten, so that the new mail is not taken for a repeat.
            self.call("check_email_status", message_id=message_id)
        return self._keys.key_for(name, arguments)

    def list_tools(self, style: Style | None = None) -> Result:
        """Return `{"tools": [...]}`: the tools that this key may use, defined in the format of `style`."""
        query = f"?{urlencode({'style': style})}" if style else ""
        return self._transport.request(f"tools{query}", repeatable=True).parsed()

    def issue_token(
        self,
        *,
        subscriber: str | None = None,
        confined: bool | None = None,
        max_sends: int | None = None,
        expires_in: int | None = None,
    ) -> Result:
        """Create a run token, and return `{"ok", "token", "expires_at"}`.

        `subscriber` must be an address that you have verified.
        """
        body = {
            "subscriber": subscriber,
            "confined": confined,
            "max_sends": max_sends,
            "expires_in": expires_in,
        }
        return self._transport.request("tokens", body, repeatable=False).parsed()

    def forget(self, key: str) -> Result:
        """Make the agent's key of this name forget the mail that it has read, for the guard."""
        # A late repeat could wipe out reads that the key has made since.
        return self._transport.request("forget", {"key": key}, repeatable=False).parsed()

    def claim(self, **options: Unpack[ClaimOptions]) -> Result:
        """Claim the oldest open thread, and return `{"ok", "claim", "run_token"}`. `claim` may be None."""
        wait = _MAX_WAIT_SECONDS if options.get("wait_seconds") else 0
        return self._transport.request("claims", dict(options), repeatable=False, wait_seconds=wait).parsed()

    def handle_claims(
        self,
        handler: Callable[["Mailward", Claim], object],
        *,
        stop: threading.Event | None = None,
        **options: Unpack[ClaimOptions],
    ) -> None:
        """Claim one thread after another, and call `handler(client, claim)` for each, until `stop` is set.

        That client holds the claim's run token. The loop outlasts a failing handler and a server that is
        away. It raises ClaimRefused if it cannot go on, for example because the key was revoked.
        """
        if inspect.iscoroutinefunction(handler):
            # It would never run, and yet use up every mail's claims.
            raise TypeError("An async handler needs AsyncMailward.")
        options.setdefault("wait_seconds", claims.DEFAULT_WAIT_SECONDS)

        def handle(token: str, claim: Claim) -> None:
            handler(Mailward(self.url, token, **self._options), claim)

        claims.run(partial(self.claim, **options), handle, stop or threading.Event())

    def download_attachment(self, attachment_id: str) -> bytes | Result:
        """Return the attachment's bytes, or a refusal."""
        if not _SEGMENT.fullmatch(attachment_id):
            return _not_found("attachment", "Use an id from a message's attachments.")
        answer = self._transport.request(f"attachments/{attachment_id}", repeatable=True)
        return answer.body if answer.status == 200 else answer.parsed()


class AsyncMailward:
    """The async version of `Mailward`. Cancelling a task does not stop a call that has begun."""

    def __init__(
        self,
        url: str,
        key: str,
        *,
        timeout: float = 60,
        retries: int = 3,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self._sync = Mailward(url, key, timeout=timeout, retries=retries, ssl_context=ssl_context)
        self.url = self._sync.url
        self.tools: Tools[Coroutine[Any, Any, Result]] = Tools(self.call)

    def __repr__(self) -> str:
        return f"AsyncMailward({self.url!r})"

    async def call(self, name: str, arguments: Mapping[str, Any] | None = None, /, **more: Any) -> Result:
        if name == "wait_for_email":
            return await _in_own_thread(partial(self._sync.call, name, arguments, **more))
        return await asyncio.to_thread(self._sync.call, name, arguments, **more)

    async def list_tools(self, style: Style | None = None) -> Result:
        return await asyncio.to_thread(self._sync.list_tools, style)

    async def issue_token(
        self,
        *,
        subscriber: str | None = None,
        confined: bool | None = None,
        max_sends: int | None = None,
        expires_in: int | None = None,
    ) -> Result:
        return await asyncio.to_thread(
            self._sync.issue_token,
            subscriber=subscriber,
            confined=confined,
            max_sends=max_sends,
            expires_in=expires_in,
        )

    async def forget(self, key: str) -> Result:
        return await asyncio.to_thread(self._sync.forget, key)

    async def claim(self, **options: Unpack[ClaimOptions]) -> Result:
        return await _in_own_thread(partial(self._sync.claim, **options))

    async def handle_claims(
        self,
        handler: Callable[["AsyncMailward", Claim], Awaitable[object]],
        *,
        stop: asyncio.Event | None = None,
        **options: Unpack[ClaimOptions],
    ) -> None:
        options.setdefault("wait_seconds", claims.DEFAULT_WAIT_SECONDS)

        async def handle(token: str, claim: Claim) -> None:
            await handler(AsyncMailward(self.url, token, **self._sync._options), claim)

        await claims.run_async(partial(self.claim, **options), handle, stop or asyncio.Event())

    async def download_attachment(self, attachment_id: str) -> bytes | Result:
        return await asyncio.to_thread(self._sync.download_attachment, attachment_id)
