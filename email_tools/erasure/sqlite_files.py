"""Clears what deleted rows leave behind in SQLite's files.

`PRAGMA secure_delete`, which the settings switch on, overwrites deleted rows. A full-text index keeps their
words until all its segments are merged, and the write-ahead log keeps old pages until it is emptied.
When SQLite moves rows between pages it can also leave copies in a page's unused part, until a VACUUM.
"""

import logging
from collections.abc import Iterator

from email_tools.erasure.batches import NotYet, short_transaction
from integrations.lib.db import column, rows
from integrations.lib.http import MIB

logger = logging.getLogger("mailward.erasure")

_PAGES_PER_MERGE = 200
_FIRST_MERGE, _SECOND_MERGE = "merging", "merging again"
# In SQLite 3.40, each full merge adds levels to the index, and at 2,000 it counts as corrupt.
# Only a rebuild removes them, and that cannot be done in batches.
MAX_LEVELS = 1500
MAX_ENTRIES_TO_REBUILD = 10_000
# VACUUM holds up all writers, for about a second at this size.
MAX_BYTES_TO_VACUUM = 32 * MIB
# Writers wait while the log is being emptied, so that waits only this long for readers.
_CHECKPOINT_WAIT_MS = 250


def full_text_indexes() -> list[str]:
    return column("SELECT name FROM sqlite_master WHERE sql LIKE %s ORDER BY name", "CREATE VIRTUAL % fts5(%")


def merge(index: str, position: str) -> Iterator[str]:
    """Merge an index into one segment, a few pages at a time. `position` is empty unless that has begun."""
    if not position and _levels(index) >= MAX_LEVELS:
        if _is_small(index):
            _rebuild(index)
        else:
            logger.error(
                "The search index %s keeps deleted words until it is rebuilt. See docs/deleting.md.", index
            )
        return
    if position != _SECOND_MERGE:
        yield from _merge_all(index, _FIRST_MERGE, has_begun=bool(position))
        # FTS5 drops deleted words only when it merges into the last level. If all segments share a lower
        # level, versions after 3.40 merge them into the next one instead.
        if not _last_level_is_empty(index):
            return
        if _is_small(index):
            _rebuild(index)
            return
        _add_segment(index)
    yield from _merge_all(index, _SECOND_MERGE, has_begun=position == _SECOND_MERGE)


def _merge_all(index: str, position: str, *, has_begun: bool) -> Iterator[str]:
    # A negative number starts a merge of all segments, and a positive one goes on with it.
    pages = _PAGES_PER_MERGE if has_begun else -_PAGES_PER_MERGE
    while True:
        with short_transaction():
            [before] = column("SELECT total_changes()")
            rows(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', %s)", pages)
            [after] = column("SELECT total_changes()")
        if after - before < 2:  # This is how FTS5 says that there was nothing to do.
            return
        pages = _PAGES_PER_MERGE
        yield position


def _add_segment(index: str) -> None:
    """Add an entry and delete it again, which leaves a tiny segment on the first level."""
    [name] = column("SELECT name FROM pragma_table_info(%s)", index)
    with short_transaction():
        rows(f"INSERT INTO {index} (rowid, {name}) VALUES (-1, 'x')")
        rows(f"INSERT INTO {index} ({index}, rowid, {name}) VALUES ('delete', -1, 'x')")


def _structure(index: str) -> bytes:
    """Return the index's structure record, whose format is described in SQLite's fts5_index.c."""
    [record] = column(f"SELECT block FROM {index}_data WHERE id = 10")
    return bytes(record)


def _levels(index: str) -> int:
    # The record starts with a cookie of four bytes, and then the number of levels as a varint.
    first, second = _structure(index)[4:6]
    if first == 0xFF:  # A newer format, from versions that limit the levels themselves.
        return 0
    return first if first < 0x80 else (first & 0x7F) << 7 | second


def _last_level_is_empty(index: str) -> bool:
    # An empty level is two zeros. Any other ends with the number of a page, which is at least 1.
    return _structure(index).endswith(b"\0\0")


def _is_small(index: str) -> bool:
    [entries] = column(
        f"SELECT count(*) FROM (SELECT rowid FROM {index} LIMIT %s)", MAX_ENTRIES_TO_REBUILD + 1
    )
    return bool(entries <= MAX_ENTRIES_TO_REBUILD)


def _rebuild(index: str) -> None:
    with short_transaction():
        rows(f"INSERT INTO {index} ({index}) VALUES ('rebuild')")


def vacuum_if_small() -> None:
    [pages], [free], [size] = (
        column(f"PRAGMA {name}") for name in ("page_count", "freelist_count", "page_size")
    )
    if (pages - free) * size <= MAX_BYTES_TO_VACUUM:
        rows("VACUUM")


def empty_write_ahead_log() -> None:
    """Raise NotYet if a reader, such as a backup, still needs the log."""
    rows("PRAGMA wal_checkpoint(PASSIVE)")  # This does most of the copying, and holds up nobody.
    [usual] = column("PRAGMA busy_timeout")
    rows(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
    try:
        [busy] = column("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        rows(f"PRAGMA busy_timeout = {usual}")
    if busy:
        raise NotYet
