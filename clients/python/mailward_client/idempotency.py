"""Generates an idempotency key for a send that has none, so that it can be retried safely.

The server treats identical calls without a key as one send for five minutes. A key turns that off, so this
module does the same by giving identical calls the same key for five minutes.
"""

import hashlib
import json
import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any

WINDOW_SECONDS = 300
MAX_KEYS = 1000


def absent(value: object) -> bool:
    """Return whether the server would treat this value of an optional argument as not given."""
    return value is None or value in ([], {}) or (isinstance(value, str) and not value.strip())


def _without_absent(value: Any) -> Any:
    """Drop absent values at every depth, because a strict model also sends nulls inside an attachment."""
    if isinstance(value, Mapping):
        return {name: _without_absent(inner) for name, inner in value.items() if not absent(inner)}
    if isinstance(value, list):
        return [_without_absent(item) for item in value]
    return value


def _digest(tool: str, arguments: Mapping[str, Any]) -> bytes:
    return hashlib.sha256(json.dumps([tool, _without_absent(arguments)], sort_keys=True).encode()).digest()


@dataclass
class _Entry:
    key: str
    since: float
    message_id: str | None = None


class GeneratedKeys:
    """Remembers the keys of the most recent sends, by a hash of their tool and arguments."""

    def __init__(self) -> None:
        self._entries: dict[bytes, _Entry] = {}
        self._lock = threading.Lock()

    def earlier_mail(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        """Return the id of the mail that an identical recent send made, if there is one."""
        entry = self._entries.get(_digest(tool, arguments))
        return entry.message_id if entry and monotonic() - entry.since < WINDOW_SECONDS else None

    def key_for(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """Return the key of an identical recent send, or a new one."""
        digest = _digest(tool, arguments)
        with self._lock:
            entry = self._entries.pop(digest, None)
            if entry is None or monotonic() - entry.since >= WINDOW_SECONDS:
                entry = _Entry(str(uuid.uuid4()), monotonic())
            self._entries[digest] = entry
            if len(self._entries) > MAX_KEYS:
                del self._entries[next(iter(self._entries))]
            return entry.key

    def observe(self, key: object, result: Mapping[str, Any]) -> None:
        """Update the keys from a call's result.

        The five minutes restart when the mail is accepted. A key is forgotten once its mail is seen to be
        cancelled or failed, so that the same mail can be sent again.
        """
        if not (message_id := result.get("message_id")):
            return
        with self._lock:
            for digest, entry in list(self._entries.items()):
                if entry.key == key and entry.message_id is None:
                    entry.message_id, entry.since = message_id, monotonic()
                if entry.message_id == message_id and result.get("status") in ("cancelled", "failed"):
                    del self._entries[digest]
