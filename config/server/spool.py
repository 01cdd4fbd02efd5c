"""Holds a request's or a response's body while it travels: in memory if small, else in a temporary file."""

import errno
import threading
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from integrations.lib.http import MIB

MEMORY_BYTES = MIB // 4
# For all temporary files of one process together.
DISK_BYTES = 1024 * MIB


class DiskQuota:
    """Counts the bytes in temporary files, so that transfers cannot fill the disk."""

    def __init__(self) -> None:
        self.used = 0
        self._lock = threading.Lock()

    def reserve(self, size: int) -> None:
        with self._lock:
            if self.used + size > DISK_BYTES:
                raise OSError(errno.EDQUOT, "Too many large bodies are in transit")
            self.used += size

    def release(self, size: int) -> None:
        with self._lock:
            self.used -= size


class Spool:
    """A buffer for one body, which moves from memory to a temporary file when it grows large."""

    def __init__(self, quota: DiskQuota | None) -> None:
        """Without a quota, the body stays in memory whatever its size."""
        self.file = SpooledTemporaryFile(max_size=MEMORY_BYTES if quota else 0)  # noqa: SIM115
        self.size = 0
        self._quota = quota
        self._reserved = 0

    def write(self, chunk: bytes) -> None:
        """Append the chunk. Raises OSError if the quota is used up or the disk is full."""
        self.size += len(chunk)
        if self._quota and self.size > MEMORY_BYTES:
            self._quota.reserve(self.size - self._reserved)
            self._reserved = self.size
        self.file.write(chunk)
        self.file.flush()  # A full disk must show here, and not later, when the body is read.

    def close(self) -> None:
        if self._quota:
            self._quota.release(self._reserved)
            self._reserved = 0
        # After a failed write, closing tries that write again. The file is closed even if it fails.
        with suppress(OSError):
            self.file.close()
