"""Holds a request's or a response's body while it travels: in memory if small, else in a temporary file."""

import errno
import threading
from tempfile import SpooledTemporaryFile

from integrations.lib.http import MIB

MEMORY_BYTES = MIB // 4
# For all temporary files of one process together.
DISK_BYTES = 1024 * MIB


class DiskQuota:
    def __init__(self) -> None:
        self.used = 0
        self._lock = threading.Lock()

    def take(self, size: int) -> None:
        with self._lock:
            if self.used + size > DISK_BYTES:
                raise OSError(errno.EDQUOT, "Too many large bodies are in transit")
            self.used += size

    def give_back(self, size: int) -> None:
        with self._lock:
            self.used -= size


class Spool:
    def __init__(self, quota: DiskQuota | None) -> None:
        """Without a quota, the body stays in memory whatever its size."""
        self.file = SpooledTemporaryFile(max_size=MEMORY_BYTES if quota else 0)  # noqa: SIM115
        self.size = 0
        self._quota = quota
        self._taken = 0

    def write(self, chunk: bytes) -> None:
        """Raises OSError if the quota or the disk is full."""
        self.size += len(chunk)
        if self._quota and self.size > MEMORY_BYTES:
            self._quota.take(self.size - self._taken)
            self._taken = self.size
        self.file.write(chunk)

    def close(self) -> None:
        if self._quota:
            self._quota.give_back(self._taken)
            self._taken = 0
        self.file.close()
