"""Reads the flags, keywords and Gmail labels of mail."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from imapclient.response_parser import parse_fetch_response

from inboxes.imap.connection import Answer, Connection, decoded_name, is_news_without_uid
from inboxes.imap.errors import raise_if_throttled

_SYSTEM_FLAGS = {flag.lower(): flag for flag in ("\\Seen", "\\Answered", "\\Flagged", "\\Deleted", "\\Draft")}
_UID = re.compile(rb"[( ]UID (\d+)", re.IGNORECASE)
_FLAGS = re.compile(rb"[( ]FLAGS \(([^)]*)\)", re.IGNORECASE)


class Flags(NamedTuple):
    """What a mail is marked with."""

    # System flags in their usual spelling, and keywords. \Recent is left out, as it belongs to one session.
    names: tuple[str, ...] = ()
    gmail_labels: tuple[str, ...] = ()


def items(connection: Connection) -> list[str]:
    """Return what a FETCH has to ask this server for."""
    return ["FLAGS", "X-GM-LABELS"] if connection.is_gmail else ["FLAGS"]


def of(data: dict[bytes, Any]) -> Flags:
    """Return the flags among one mail's items in a FETCH answer."""
    # imapclient makes a keyword of digits an int.
    words = [
        word.decode(errors="replace") if isinstance(word, bytes) else str(word)
        for word in data.get(b"FLAGS") or ()
    ]
    return Flags(_names(words), tuple(map(decoded_name, data.get(b"X-GM-LABELS") or ())))


def _names(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(_SYSTEM_FLAGS.get(word.lower(), word) for word in words if word.lower() != "\\recent")


def uid_set(uids: Sequence[int]) -> str:
    """Write rising UIDs as a command's argument, such as `1:3,7`."""
    runs = ([uid for _, uid in run] for _, run in groupby(enumerate(uids), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}:{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def fetch(connection: Connection, uids: Sequence[int]) -> dict[int, Flags]:
    """Return the flags for rising UIDs. A mail that the server leaves out is missing from the result."""
    answer = connection.run("UID", "FETCH", uid_set(uids), _item_list(connection), answered_by="FETCH")
    found = _parse(connection, answer)
    if not found.keys() >= set(uids):
        raise_if_throttled(answer.status)
    return found


def fetch_changed(connection: Connection, first: int, last: int, modseq: int) -> dict[int, Flags]:
    """Return the flags of the mails between two UIDs that have changed since a modseq of CONDSTORE."""
    arguments = (f"{first}:{last}", _item_list(connection), f"(CHANGEDSINCE {modseq})")
    answer = connection.run("UID", "FETCH", *arguments, answered_by="FETCH")
    # The answer of a throttling server may be incomplete, and nothing else would show that.
    raise_if_throttled(answer.status)
    return _parse(connection, answer)


def _item_list(connection: Connection) -> str:
    return f"({' '.join(items(connection))})"


def _parse(connection: Connection, answer: Answer) -> dict[int, Flags]:
    if connection.is_gmail or not all(isinstance(line, bytes) for line in answer.lines):
        lines = [line for line in answer.lines if not is_news_without_uid(line)]
        mails = parse_fetch_response(lines or [None])
        return {uid: of(data) for uid, data in mails.items() if _is_complete(connection, data)}
    # Without CONDSTORE, each poll reads a line for every stored mail, and imapclient's parser is too slow.
    found = {}
    for line in answer.lines:
        if (flags := _FLAGS.search(line)) and (uid := _UID.search(line.replace(flags[0], b" "))):
            found[int(uid[1])] = Flags(_names(flags[1].decode(errors="replace").split()))
    return found


def _is_complete(connection: Connection, data: dict[bytes, Any]) -> bool:
    return all(item.encode() in data for item in items(connection))
