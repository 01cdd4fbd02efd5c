"""The synchronous client, and an async one that runs it in a thread."""

import asyncio
import re
import ssl
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, Literal, Protocol, TypeVar
from urllib.parse import urlencode

from .idempotency import GeneratedKeys, absent
from .transport import Transport

# What a call returns: `{"ok": True, ...}`, or a refusal with the keys "error", "code" and "details".
Result = dict[str, Any]
Style = Literal["openai", "openai-responses", "anthropic"]
R_co = TypeVar("R_co", covariant=True)

# Tools that are safe to retry, because a second call has no further effect. Any other is assumed not to be.
_REPEATABLE = frozenset(
    ["send_email", "check_email_status", "confirm_action", "commit_action", "read_email", "read_attachment"]
)
# The longest that the server lets a call wait for mail.
_MAX_WAIT_SECONDS = 55
# A safe URL path segment. Tool names and ids come from models, and must not be able to change the route.
_SEGMENT = re.compile(r"[A-Za-z0-9_-]{1,200}")


def _not_found(what: str, hint: str) -> Result:
    return {"error": f"There is no such {what}.", "code": "not_found", "details": {"hint": hint}}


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
        if name == "send_email" and absent(body.get("idempotency_key")):
            body["idempotency_key"] = self._keys.key_for(body)
        repeatable = name in _REPEATABLE or (name == "check_email" and not body.get("mark_read"))
        wait = _MAX_WAIT_SECONDS if name == "wait_for_email" else 0
        answer = self._transport.request(f"tools/{name}", body, repeatable=repeatable, wait_seconds=wait)
        result = answer.parsed()
        self._keys.observe(body.get("idempotency_key"), result)
        return result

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

    async def download_attachment(self, attachment_id: str) -> bytes | Result:
        return await asyncio.to_thread(self._sync.download_attachment, attachment_id)
