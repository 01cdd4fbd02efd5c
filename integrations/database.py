"""Locks and connections, the same on SQLite and PostgreSQL."""

import hashlib

from django.db import connection


def lock(*names: str) -> None:
    """Hold these names, taken in the order given, until the current transaction ends."""
    assert connection.in_atomic_block
    if connection.vendor == "sqlite" or not names:  # There, a transaction already excludes all others.
        return
    keys = [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True) for name in names]
    with connection.cursor() as cursor:
        cursor.execute("SELECT " + ", ".join(["pg_advisory_xact_lock(%s)"] * len(keys)), keys)


def release() -> None:
    """Hand this thread's connection back to the pool, before a wait for another server."""
    if "pool" in connection.settings_dict["OPTIONS"] and not connection.in_atomic_block:
        connection.close()
