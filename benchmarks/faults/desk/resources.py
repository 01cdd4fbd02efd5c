"""Reads from /proc how much memory, and how many connections and files, some processes hold."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

MEMORY, OPEN_FILES = "Resident memory", "Other open files"
DATABASE, REDIS, IMAP = "Database connections", "Redis connections", "IMAP connections"
FIGURES = [MEMORY, DATABASE, REDIS, IMAP, OPEN_FILES]


def held_by(pids: Iterable[int], ports: dict[int, str]) -> Counter[str]:
    """Return the sums for these processes, with memory in bytes. `ports` has each server's figure."""
    sockets = {}
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        columns = line.split()
        remote_port, inode = int(columns[2].partition(":")[2], 16), columns[9]
        if remote_port in ports:
            sockets[f"socket:[{inode}]"] = ports[remote_port]
    held: Counter[str] = Counter()
    for pid in pids:
        held[MEMORY] += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # It has just been closed.
                held[sockets.get(os.readlink(descriptor), OPEN_FILES)] += 1
    return held
