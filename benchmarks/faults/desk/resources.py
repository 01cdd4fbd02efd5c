"""Reads from /proc how much memory, and how many connections and files, some processes hold."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from benchmarks.faults.descriptors import open_descriptors

MEMORY, OPEN_FILES = "Resident memory", "Other open files"
DATABASE, REDIS, IMAP = "Database connections", "Redis connections", "IMAP connections"
FIGURES = [MEMORY, DATABASE, REDIS, IMAP, OPEN_FILES]


def held_by(pids: Iterable[int], ports: dict[int, str]) -> Counter[str]:
    """Return the sums for these processes, with memory in bytes. `ports` has each server's figure."""
    held: Counter[str] = Counter()
    for pid in pids:
        with suppress(FileNotFoundError):  # A process that has ended holds nothing.
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            held[MEMORY] += pages * os.sysconf("SC_PAGE_SIZE")
        held.update(ports.get(one.remote, OPEN_FILES) for one in open_descriptors(pid))
    return held
