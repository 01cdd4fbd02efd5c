"""A Celery broker in a folder, for installations without Redis. Each queue is a subfolder, and each task a
file.

kombu's own filesystem transport creates a file before it writes it, and a worker that reads it in between
crashes. Here a file is written first and then renamed into its queue.
"""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    """Implements the storage methods that kombu requires of a virtual transport."""

    def _folder(self, queue: str) -> Path:
        folder = Path(self.connection.client.transport_options["folder"], queue)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _waiting(self, queue: str) -> list[Path]:
        folder = self._folder(queue)
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".json")]

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        temporary = self._folder(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}"
        temporary.write_text(dumps(message))
        temporary.rename(temporary.with_suffix(".json"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # Another worker may take a file first, and a power cut may leave one empty.
        with suppress(FileNotFoundError):
            for file in self._waiting(queue):
                with suppress(FileNotFoundError, ValueError):
                    content = file.read_bytes()
                    file.unlink()
                    return loads(content)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        files = self._waiting(queue)
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "folder"
    default_port: Any = 0
