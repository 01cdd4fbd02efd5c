"""Keys for sends that came without one.

A key turns off the server's own window for identical calls, so the same window is kept here.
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
    """As the server reads an optional argument."""
    return value is None or value in ([], {}) or (isinstance(value, str) and not value.strip())


@dataclass
class _Entry:
    key: str
    since: float
    message_id: str | None = None


class GeneratedKeys:
    def __init__(self) -> None:
        self._entries: dict[bytes, _Entry] = {}
        self._lock = threading.Lock()

    def key_for(self, arguments: Mapping[str, Any]) -> str:
        given = {name: value for name, value in arguments.items() if not absent(value)}
        digest = hashlib.sha256(json.dumps(given, sort_keys=True).encode()).digest()
        with self._lock:
            entry = self._entries.pop(digest, None)
            if entry is None or monotonic() - entry.since >= WINDOW_SECONDS:
                entry = _Entry(str(uuid.uuid4()), monotonic())
            self._entries[digest] = entry
            if len(self._entries) > MAX_KEYS:
                del self._entries[next(iter(self._entries))]
            return entry.key

    def observe(self, key: object, result: Mapping[str, Any]) -> None:
        """The window starts when the mail is accepted, and ends if it is seen to be cancelled or failed."""
        if not (message_id := result.get("message_id")):
            return
        with self._lock:
            for digest, entry in list(self._entries.items()):
                if entry.key == key and entry.message_id is None:
                    entry.message_id, entry.since = message_id, monotonic()
                if entry.message_id == message_id and result.get("status") in ("cancelled", "failed"):
                    del self._entries[digest]
