"""Clients for the management API, with which a program does what an admin does."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any, Literal
from urllib.parse import quote, urlencode

from .transport import Transport

Record = dict[str, Any]
# The collections whose items can be read, saved and deleted by name. A suppression's name is its address.
Editable = Literal["integrations", "inboxes", "agents", "listeners", "schedules", "suppressions"]
Listable = Editable | Literal["approvals", "activity", "usage"]


class ManagementRefused(Exception):
    """The server did not carry out a management call. `refusal` has its "error", "code" and "details"."""

    def __init__(self, refusal: Record) -> None:
        super().__init__(refusal["error"])
        self.refusal = refusal
        self.code: str = refusal["code"]


def _segment(name: str) -> str:
    """Quote a name, which may come from a customer, and refuse one that would change the route."""
    # The server decodes a quoted slash before it looks for the route.
    if name.strip() in ("", ".", "..") or "/" in name:
        raise ValueError("A name cannot be empty, be only dots, or hold a slash.")
    return quote(name, safe="")


def _path(collection: str, name: str) -> str:
    # An address may hold a slash, and no route continues after one.
    if collection == "suppressions" and "@" in name:
        return f"suppressions/{quote(name, safe='')}"
    return f"{_segment(collection)}/{_segment(name)}"


class Management:
    """A client for one Mailward server and management key.

    A call that the server refuses raises `ManagementRefused`, and one with no answer raises `Unreachable`.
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
        self.url = self._transport.url

    def __repr__(self) -> str:
        return f"Management({self.url!r})"

    def _request(self, method: str, path: str, body: Record | None = None, *, repeatable: bool) -> Record:
        answer = self._transport.request(f"manage/{path}", body, method=method, repeatable=repeatable)
        if answer.status == 204:
            return {}
        if answer.status // 100 == 2:
            with suppress(ValueError):
                if isinstance(value := json.loads(answer.body), dict):
                    return value
        raise ManagementRefused(answer.parsed())

    def _page(self, path: str, filters: Mapping[str, Any]) -> Record:
        given = {
            name: value.isoformat() if isinstance(value, date) else value
            for name, value in filters.items()
            if value is not None
        }
        return self._request("GET", f"{path}?{urlencode(given)}", repeatable=True)

    def _items(self, path: str, filters: Mapping[str, Any]) -> Iterator[Record]:
        while True:
            page = self._page(path, filters)
            yield from page["items"]
            if page["next_cursor"] is None:
                return
            filters = {**filters, "cursor": page["next_cursor"]}

    def page(self, collection: Listable, /, **filters: Any) -> Record:
        """Return one page, as `{"items", "next_cursor"}`."""
        return self._page(_segment(collection), filters)

    def list(self, collection: Listable, /, **filters: Any) -> Iterator[Record]:
        """Yield every item, newest first. Pages are fetched as they are needed."""
        return self._items(_segment(collection), filters)

    def get(self, collection: Editable | Literal["approvals"], name: str, /) -> Record:
        return self._request("GET", _path(collection, name), repeatable=True)

    def put(
        self, collection: Editable, name: str, fields: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Record:
        """Create or update an item, and return it. Fields that are left out keep their values."""
        return self._request("PUT", _path(collection, name), {**(fields or {}), **more}, repeatable=True)

    def delete(self, collection: Editable, name: str, /) -> None:
        self._request("DELETE", _path(collection, name), repeatable=False)

    def list_keys(self, agent: str) -> Iterator[Record]:
        return self._items(f"agents/{_segment(agent)}/keys", {})

    def create_key(self, agent: str, name: str, **settings: Any) -> Record:
        """Make an API key for the agent. Only this answer has the `key` itself."""
        body = {"name": name, **settings}
        return self._request("POST", f"agents/{_segment(agent)}/keys", body, repeatable=False)

    def revoke_key(self, agent: str, name: str) -> None:
        self._request("DELETE", f"agents/{_segment(agent)}/keys/{_segment(name)}", repeatable=True)

    def test_inbox(self, name: str) -> Record:
        """Try a mailbox's login, and return `{"ok", "text", "checks"}`."""
        return self._request("POST", f"inboxes/{_segment(name)}/test", {}, repeatable=True)

    def poll_inbox(self, name: str) -> None:
        self._request("POST", f"inboxes/{_segment(name)}/poll", {}, repeatable=True)

    def connect_inbox(self, name: str, *, return_url: str | None = None) -> Record:
        """Return `{"url", "expires_at"}`: a link with which someone signs in to the mailbox."""
        body = {"return_url": return_url}
        return self._request("POST", f"inboxes/{_segment(name)}/connect", body, repeatable=False)

    def approve(self, message_id: str, *, version: str | None = None) -> Record:
        """Approve a waiting mail. With the `version` that was shown, a mail that has changed is refused."""
        body = {"decision": "approve", "version": version}
        return self._request("POST", _path("approvals", message_id), body, repeatable=False)

    def reject(self, message_id: str) -> Record:
        return self._request("POST", _path("approvals", message_id), {"decision": "reject"}, repeatable=False)

    def erase(self, address: str) -> None:
        """Have the server remove all mail from or to this address."""
        self._request("POST", "erasures", {"address": address}, repeatable=True)


class AsyncManagement:
    """The async version of `Management`. Cancelling a task does not stop a call that has begun."""

    def __init__(
        self,
        url: str,
        key: str,
        *,
        timeout: float = 60,
        retries: int = 3,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self._sync = Management(url, key, timeout=timeout, retries=retries, ssl_context=ssl_context)
        self.url = self._sync.url

    def __repr__(self) -> str:
        return f"AsyncManagement({self.url!r})"

    async def page(self, collection: Listable, /, **filters: Any) -> Record:
        return await asyncio.to_thread(self._sync.page, collection, **filters)

    def list(self, collection: Listable, /, **filters: Any) -> AsyncIterator[Record]:
        return _in_threads(self._sync.list(collection, **filters))

    async def get(self, collection: Editable | Literal["approvals"], name: str, /) -> Record:
        return await asyncio.to_thread(self._sync.get, collection, name)

    async def put(
        self, collection: Editable, name: str, fields: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Record:
        return await asyncio.to_thread(self._sync.put, collection, name, fields, **more)

    async def delete(self, collection: Editable, name: str, /) -> None:
        await asyncio.to_thread(self._sync.delete, collection, name)

    def list_keys(self, agent: str) -> AsyncIterator[Record]:
        return _in_threads(self._sync.list_keys(agent))

    async def create_key(self, agent: str, name: str, **settings: Any) -> Record:
        return await asyncio.to_thread(self._sync.create_key, agent, name, **settings)

    async def revoke_key(self, agent: str, name: str) -> None:
        await asyncio.to_thread(self._sync.revoke_key, agent, name)

    async def test_inbox(self, name: str) -> Record:
        return await asyncio.to_thread(self._sync.test_inbox, name)

    async def poll_inbox(self, name: str) -> None:
        await asyncio.to_thread(self._sync.poll_inbox, name)

    async def connect_inbox(self, name: str, *, return_url: str | None = None) -> Record:
        return await asyncio.to_thread(self._sync.connect_inbox, name, return_url=return_url)

    async def approve(self, message_id: str, *, version: str | None = None) -> Record:
        return await asyncio.to_thread(self._sync.approve, message_id, version=version)

    async def reject(self, message_id: str) -> Record:
        return await asyncio.to_thread(self._sync.reject, message_id)

    async def erase(self, address: str) -> None:
        await asyncio.to_thread(self._sync.erase, address)


async def _in_threads(items: Iterator[Record]) -> AsyncIterator[Record]:
    """Take each item in a thread, because taking one may fetch a page."""
    while (item := await asyncio.to_thread(lambda: next(items, None))) is not None:
        yield item
