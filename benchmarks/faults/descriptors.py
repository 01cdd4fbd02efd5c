"""Reads from /proc which files and TCP connections a process has open."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Ports(NamedTuple):
    local: int
    remote: int


def open_descriptors(pid: int) -> list[Ports]:
    """Return the ports of each open file. Both are 0 unless it is a TCP socket."""
    targets = []
    with suppress(FileNotFoundError, ProcessLookupError):  # The process has ended.
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # It has just been closed.
                targets.append(os.readlink(descriptor))
    sockets = {}
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        columns = line.split()
        local, remote = (int(address.partition(":")[2], 16) for address in columns[1:3])
        sockets[f"socket:[{columns[9]}]"] = Ports(local, remote)
    return [sockets.get(target, Ports(0, 0)) for target in targets]
