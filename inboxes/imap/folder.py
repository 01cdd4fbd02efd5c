"""Lists and fetches the mail of an open folder. No command grows with the size of the folder."""

import imaplib
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from inboxes.imap import flags
from inboxes.imap.connection import Connection, Fetched, FolderStatus, quoted
from inboxes.imap.errors import Throttled
from inboxes.imap.flags import Flags

# Yahoo answers for no more mails than this at once.
WINDOW = 1000
# One command asks for the changes among this many mails. Few have changed, as a rule.
CHANGES_WINDOW = 25_000
_HEADER_BYTES = 1 << 18
# Halving a window down to one broken mail takes up to 11 refused commands in a row.
_REFUSALS_BEFORE_PROBE = 12


@dataclass(frozen=True)
class Listed:
    """What the server says about a mail before its content is fetched."""

    uid: int
    # Some servers only estimate the size.
    size: int
    # True if the server reports a size of zero.
    empty: bool = False
    arrived: datetime | None = None
    # The headers that identify the mail, if `listing` was asked for them.
    head: bytes = b""
    flags: Flags = field(default_factory=Flags)


class _Refused(Exception):
    """The server refused one FETCH, and the connection can still be used."""


class Folder:
    """A folder that has been opened, with its UIDVALIDITY and its size at that time.

    Several can share a connection. Each opens itself again if another has been opened since.
    """

    def __init__(self, connection: Connection, name: str, status: FolderStatus, *, writable: bool) -> None:
        self._shared_connection, self._opened, self._writable = connection, status, writable
        self._refusals_in_a_row = 0
        self.name = name
        self.is_gmail = connection.is_gmail
        self.status = status
        self.validity = status.validity
        self.count = status.count
        self.highest_uid = self._uid_of("*") if self.count else 0

    @property
    def connection(self) -> Connection:
        """The connection, with this folder open on it."""
        connection = self._shared_connection
        if connection.opened is not self._opened:
            opened = connection.open_folder(self.name, writable=self._writable)
            if opened.validity != self.validity:
                raise imaplib.IMAP4.abort("the folder was renumbered while it was read")
            self._opened, self.count = opened, opened.count
        return connection

    def uid_at(self, position: int) -> int:
        """Return the UID of the n-th mail, counted from 1. Past the end, return the highest UID plus one."""
        return self._uid_of(str(position)) if position <= self.count else self.highest_uid + 1

    def _uid_of(self, position: str) -> int:
        if not (found := self.connection.search_uids(position)):
            raise imaplib.IMAP4.abort("the folder changed while it was read")
        return int(max(found))

    def windows(self, after: int, up_to: int) -> Iterator[list[int]]:
        """Yield the UIDs above `after` and up to `up_to`, in rising order, at most WINDOW at a time."""
        start = after + 1
        while after < up_to:
            end = min(start + WINDOW - 1, up_to)
            listed = self.connection.search_uids(f"UID {after + 1}:{end}")
            found = sorted({uid for uid in listed if after < uid <= end})
            for index in range(0, len(found), WINDOW):
                yield found[index : index + WINDOW]
            after, start = end, end + 1
            if not found and after < up_to:
                # A gap between UIDs can span billions, so find the next mail by binary search. This moves
                # only the end of the next window, so no mail can be skipped.
                position = bisect_right(range(1, self.count + 1), after, key=self.uid_at) + 1
                start = max(start, self.uid_at(position))

    def last_up_to(self, uid: int, count: int) -> list[int]:
        """Return the UIDs of the last `count` mails up to this UID, in rising order."""
        last = bisect_right(range(1, self.count + 1), uid, key=self.uid_at)
        if not last:
            return []
        # The window ends at a UID, so no mail is skipped if the positions shift meanwhile.
        found = self.connection.search_uids(f"UID {self.uid_at(max(last - count, 0) + 1)}:{uid}")
        return sorted({one for one in found if one <= uid})

    def listing(self, uids: Sequence[int], *, heads: bool = False, with_flags: bool = False) -> list[Listed]:
        """Return an entry for each UID, even for one that the server leaves out of its answer."""
        items = ["RFC822.SIZE", "INTERNALDATE"]
        if with_flags:
            items += flags.items(self._shared_connection)
        if heads:
            items.append("BODY.PEEK[HEADER.FIELDS (MESSAGE-ID FROM DATE SUBJECT TO)]")
        found = self._fetch(uids, items)
        listing = []
        for uid in uids:
            data = found.get(uid, {})
            size, arrived = data.get(b"RFC822.SIZE"), data.get(b"INTERNALDATE")
            listing.append(Listed(uid, int(size or 0), size == 0, arrived, _content(data), flags.of(data)))
        return listing

    def flags(self, uids: Sequence[int]) -> dict[int, Flags]:
        """Return the flags for rising UIDs. Mails that the server did not give are missing."""
        try:
            return flags.fetch(self.connection, uids)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:
            found = self._fetch(uids, flags.items(self.connection))
            return {uid: flags.of(data) for uid, data in found.items() if b"FLAGS" in data}

    def changed_flags(self, first: int, last: int, modseq: int) -> Iterator[dict[int, Flags]]:
        """Yield the flags of the mails between two UIDs that have changed since a modseq, in portions."""
        position = 0
        while first <= last:
            position += CHANGES_WINDOW
            end = last if position >= self.count else min(self.uid_at(position), last)
            if end >= first:
                yield flags.fetch_changed(self.connection, first, end, modseq)
                first = end + 1

    def existing(self, uids: Sequence[int]) -> set[int]:
        """Return those of the rising UIDs that the folder still has."""
        return set(self.connection.search_uids(f"UID {flags.uid_set(uids)}")) if uids else set()

    def has_message_id(self, message_id: str) -> bool:
        # Other characters would need a charset, which servers support unevenly.
        searchable = re.fullmatch(r"[!-~]{1,900}", message_id)
        return bool(searchable and self.connection.search_uids(f"HEADER Message-ID {quoted(message_id)}"))

    def bodies(self, uids: Sequence[int], max_bytes: int) -> dict[int, bytes]:
        """Return each mail's first `max_bytes` by UID. Mails that the server did not give are missing."""
        found = self._fetch(uids, [f"BODY.PEEK[]<0.{max_bytes}>"])
        return {uid: content for uid, data in found.items() if (content := _content(data))}

    def headers(self, uid: int) -> bytes:
        return _content(self._fetch([uid], [f"BODY.PEEK[HEADER]<0.{_HEADER_BYTES}>"]).get(uid, {}))

    def holds(self, uid: int) -> bool:
        """Return whether the folder still has the mail."""
        # NOOP lets the server report the mails that have been expunged.
        self.connection.run("NOOP")
        return uid in self.connection.search_uids(f"UID {uid}")

    def _fetch(self, uids: Sequence[int], items: list[str]) -> Fetched:
        """Fetch as many of the mails as the server will give.

        One mail that is gone or broken fails the whole command, so a refused command is split in halves.
        """
        if not uids:
            return {}
        with suppress(_Refused):
            return self._fetch_once(uids, items)
        if self._refusals_in_a_row >= _REFUSALS_BEFORE_PROBE:
            self._probe(items)
        if len(uids) == 1:
            return {}
        half = len(uids) // 2
        return self._fetch(uids[:half], items) | self._fetch(uids[half:], items)

    def _fetch_once(self, uids: Sequence[int], items: list[str]) -> Fetched:
        try:
            found = self.connection.fetch_uids(uids, items)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:
            self._refusals_in_a_row += 1
            raise _Refused from None
        self._refusals_in_a_row = 0
        return found

    def _probe(self, items: list[str]) -> None:
        """Stop if the newest mail is refused too. A server may throttle in words that we don't know."""
        try:
            self._fetch_once([self.highest_uid], items)
        except _Refused:
            raise Throttled(
                "The mail server refuses to give any mail. It may be throttling this account, or have a "
                "fault. Mailward waits and then tries again."
            ) from None


def _content(data: dict[bytes, Any]) -> bytes:
    """Return the BODY[...] item of a FETCH answer. Servers spell its key in several ways."""
    return next(
        (value for key, value in data.items() if key.startswith(b"BODY[") and isinstance(value, bytes)), b""
    )
