"""How many IDLE connections this process can hold, given its limit on open files."""

import resource
from contextlib import suppress

MAX_CONNECTIONS = 10_000
# Left for the polls, the database and the broker.
RESERVED_FILES = 512


def raise_file_limit() -> int:
    """Raise the limit on open files as far as is needed and allowed. Return how many connections fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    wanted = MAX_CONNECTIONS + RESERVED_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft < allowed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            soft = allowed
    return min(max(soft - RESERVED_FILES, soft // 4), MAX_CONNECTIONS)
