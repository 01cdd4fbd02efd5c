"""The IMAP commands that change a mailbox, and the look-ups that make them safe to repeat.

Every command names its mail by UID. A plain EXPUNGE or a CLOSE is never sent, because either would also
remove the mail that a person has marked as deleted.
"""

import imaplib
import re
from collections.abc import Collection, Sequence
from typing import Any

from inboxes.imap.connection import Connection, decoded_name, quoted, quoted_folder
from inboxes.imap.errors import FolderUnavailable, detect_throttling, limit_as_refusal

SEEN, ANSWERED, DELETED, DRAFT = "\\Seen", "\\Answered", "\\Deleted", "\\Draft"
GMAIL_INBOX = "\\Inbox"

_UIDS_AT_ONCE = 500
_FLAG = re.compile(r"\\?[^\x00-\x20\x7f-\U0010ffff(){%*\"\\\]]+")
# Servers search for a substring, so a part of a long value finds it too.
_LONGEST_SEARCH = 200
# Characters beyond ASCII would need a charset, which servers support unevenly. Quotes, backslashes and
# comments may be dropped from a header when it is parsed.
_SEARCHABLE = re.compile(r'[^\x00-\x20\x7f-\U0010ffff"\\()]+')


def has_flag(flags: Collection[str], flag: str) -> bool:
    """Return whether the flag is among these. IMAP compares flags without regard to case."""
    return flag.lower() in (one.lower() for one in flags)


class WritableFolder:
    """The folder that a connection has selected. It can be used only until another one is opened.

    A command that the server refuses raises imaplib's `error`, and a broken connection its subclass `abort`
    or an OSError. After those two, the command may or may not have been carried out.
    """

    def __init__(self, connection: Connection, name: str, *, readonly: bool = False) -> None:
        self._connection = connection
        self.name = name
        try:
            status = connection.open_folder(name, writable=not readonly)
        except imaplib.IMAP4.readonly:
            # imaplib refuses every command after this answer until it has been read.
            connection.response("READ-ONLY")
            raise FolderUnavailable(f"This login may not change the folder {name!r}.") from None
        self.count, self.validity, self.uid_next = status.count, status.validity, status.next_uid
        self.is_gmail = connection.is_gmail
        self._permanent_flags = status.permanent_flags

    @property
    def can_move(self) -> bool:
        return "MOVE" in self._connection.capabilities

    def keeps_keyword(self, keyword: str) -> bool:
        """Return whether the server would still have this keyword in a later session."""
        # A server that sends no list keeps every flag (RFC 3501, 6.3.1).
        kept = self._permanent_flags
        return kept is None or "\\*" in kept or has_flag(kept, keyword)

    # Looking

    def next_uid(self) -> int:
        """Return the lowest UID that a mail can have which was added after the folder was opened."""
        return self.uid_next or max(self.search("*") if self.count else [], default=0) + 1

    def search(self, criteria: str) -> list[int]:
        return sorted(set(self._connection.search_uids(criteria)))

    def search_header(self, name: str, value: str, also: str = "") -> list[int]:
        """Return the mails whose header may hold this value, and that meet the criteria in `also`.

        The caller must compare the headers.
        """
        part = max(_SEARCHABLE.findall(value), key=len, default="")[:_LONGEST_SEARCH]
        criteria = f"{also} HEADER {name} {quoted(part)}".strip() if part else also
        return self.search(criteria) if criteria and self.count else []

    def uids_from(self, uid: int) -> list[int]:
        # `n:*` matches the last mail even if its UID is below n.
        return [found for found in self.search(f"UID {uid}:*") if found >= uid] if self.count else []

    def newest(self, count: int) -> list[int]:
        return self.search(f"{max(self.count - count, 0) + 1}:*") if self.count else []

    def flags(self, uids: Sequence[int]) -> dict[int, list[str]]:
        """Return the flags and keywords of each of these mails that is still there."""
        return {
            uid: sorted(flag for flag in map(_word, items) if flag.lower() != "\\recent")
            for uid, items in self._fetch(uids, "FLAGS", b"FLAGS").items()
        }

    def gmail_labels(self, uid: int) -> list[str]:
        """Return a mail's labels. Gmail leaves out the label that stands for this folder."""
        items = self._fetch([uid], "X-GM-LABELS", b"X-GM-LABELS").get(uid, ())
        return [decoded_name(item) for item in items]

    def gmail_id(self, uid: int) -> int | None:
        """Return the number that a mail has in all of Gmail's folders."""
        found = self._fetch([uid], "X-GM-MSGID", b"X-GM-MSGID")
        return int(found[uid]) if found else None

    def headers(self, uids: Sequence[int], names: Sequence[str]) -> dict[int, bytes]:
        return self._fetch(uids, f"BODY.PEEK[HEADER.FIELDS ({' '.join(names).upper()})]", b"BODY[")

    def body(self, uid: int, max_bytes: int = 50 << 20) -> bytes:
        content: bytes = self._fetch([uid], f"BODY.PEEK[]<0.{max_bytes}>", b"BODY[").get(uid, b"")
        return content

    def _fetch(self, uids: Sequence[int], item: str, key: bytes) -> dict[int, Any]:
        """Fetch one item of each mail. `key` is how its name starts in the answer."""
        found = {}
        for start in range(0, len(uids), _UIDS_AT_ONCE):
            # Drop what the server has reported unasked, which could be mistaken for the answer.
            self._connection.response("FETCH")
            for uid, data in self._connection.fetch_uids(uids[start : start + _UIDS_AT_ONCE], [item]).items():
                for name, value in data.items():
                    if name.startswith(key) and value is not None:
                        found[uid] = value
        return found

    # Writing

    def append(self, raw: bytes, flags: Sequence[str]) -> int | None:
        """Add a mail to this folder. Return its UID, if the server tells it."""
        with limit_as_refusal(), detect_throttling():
            result, lines = self._connection.append(quoted_folder(self.name), _flag_list(flags), "", raw)
            status = b" ".join(filter(None, lines)).decode(errors="replace")
            if result != "OK":
                raise imaplib.IMAP4.error(status)
        told = re.match(r"\[APPENDUID (\d+) (\d+)\]", status, re.IGNORECASE)
        return int(told[2]) if told and int(told[1]) == self.validity else None

    def store(self, uid: int, flags: Sequence[str], *, add: bool = True) -> None:
        """Add or remove flags and keywords. The mail's other flags stay as they are."""
        self._run("STORE", uid, "+FLAGS.SILENT" if add else "-FLAGS.SILENT", _flag_list(flags))

    def store_gmail_labels(self, uid: int, labels: Sequence[str], *, add: bool = True) -> None:
        names = " ".join(label if label == GMAIL_INBOX else quoted_folder(label) for label in labels)
        self._run("STORE", uid, "+X-GM-LABELS" if add else "-X-GM-LABELS", f"({names})")

    def move(self, uid: int, target: str) -> None:
        self._run("MOVE", uid, quoted_folder(target))

    def copy(self, uid: int, target: str) -> None:
        self._run("COPY", uid, quoted_folder(target))

    def expunge(self, uid: int) -> None:
        """Remove one mail that is marked as deleted. Without UIDPLUS it is left to a mail program."""
        if "UIDPLUS" in self._connection.capabilities:
            self._run("EXPUNGE", uid)

    def delete(self, uid: int) -> None:
        self.store(uid, [DELETED])
        self.expunge(uid)

    def _run(self, command: str, uid: int, *arguments: str) -> None:
        with limit_as_refusal():
            self._connection.run("UID", command, str(uid), *arguments, answered_by="FETCH")


def _flag_list(flags: Sequence[str]) -> str:
    if not all(_FLAG.fullmatch(flag) for flag in flags):
        raise ValueError(f"Not IMAP flags: {flags!r}")
    return f"({' '.join(flags)})"


def _word(item: object) -> str:
    """Return a flag as text. The parser turns one of digits into a number, and NIL into None."""
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return "NIL" if item is None else str(item)
