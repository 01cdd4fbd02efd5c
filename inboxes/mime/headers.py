"""The values of headers: encoded words, parameters, ids and dates."""

import binascii
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import groupby
from urllib.parse import unquote_to_bytes

from inboxes.mime import charsets, transfer
from integrations.text import one_line

ENCODED_WORD = r"=\?([^?\s]{1,60})\?([BbQq])\?([^?]*)\?="
_WORDS = re.compile(rf"{ENCODED_WORD}(?:\s*{ENCODED_WORD})*")
_PARAMETER = re.compile(
    r"""[;\s]([\w-]{1,40})(?:\*(\d{1,3}))?(\*)?\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|((?:=\?[^?;]*\?.\?[^?]*\?=|[^;])*))"""
)
MAX_IDS = 50
_MAX_ID_LENGTH = 2000


def text(value: str, most: int = 2000) -> str:
    """As a person reads it: decoded, and on one line."""
    return one_line(_WORDS.sub(_decode_run, value[:20_000]) if "=?" in value else value, most)


def _decode_run(run: re.Match[str]) -> str:
    # Neighbours are joined as bytes, since mailers cut a character in two.
    words = re.findall(ENCODED_WORD, run[0])
    return "".join(
        charsets.decode(b"".join(_bytes_of(kind, content) for _, kind, content in same), label)
        for label, same in groupby(words, key=lambda word: word[0].partition("*")[0].lower())
    )


def _bytes_of(kind: str, content: str) -> bytes:
    raw = content.encode()
    return transfer.from_base64(raw) if kind in "Bb" else binascii.a2b_qp(raw, header=True)


def with_parameters(value: str) -> tuple[str, dict[str, str]]:
    """`text/plain; charset=x` as its lower-case first word and its parameters, joined as in RFC 2231."""
    first = re.split(r"[;\s(]", value, maxsplit=1)[0]
    plain: dict[str, str] = {}
    pieces: dict[str, dict[int, tuple[bool, str]]] = {}
    for name, number, star, quoted, bare in _PARAMETER.findall(value[len(first) : 20_000]):
        piece = re.sub(r'\\([\\"])', r"\1", quoted) or bare.strip()
        if number or star:
            pieces.setdefault(name.lower(), {}).setdefault(int(number or 0), (bool(star), piece))
        else:
            plain.setdefault(name.lower(), piece)
    joined = {name: _join([found[n] for n in sorted(found)]) for name, found in pieces.items()}
    return first.lower().strip('"'), plain | joined


def _join(pieces: list[tuple[bool, str]]) -> str:
    label = ""
    if pieces[0][0] and pieces[0][1].count("'") >= 2:
        label, _, rest = pieces[0][1].split("'", 2)
        pieces[0] = (True, rest)
    content = b"".join(unquote_to_bytes(piece) if escaped else piece.encode() for escaped, piece in pieces)
    return charsets.decode(content, label)


def message_ids(value: str) -> list[str]:
    """Each in angle brackets. Of a very long list, the first and the latest."""
    value = text(value, 100_000) if value.startswith("=?") else one_line(value, 100_000)
    found = re.findall(r"<([^<>]*)>", value) or [word for word in re.split(r"[\s,<>]+", value) if "@" in word]
    ids = [f"<{bare}>" for one in found if (bare := one.replace(" ", "")[:_MAX_ID_LENGTH])]
    return ids if len(ids) <= MAX_IDS else [ids[0], *ids[1 - MAX_IDS :]]


def own_id(value: str) -> str:
    """A Message-ID need not have brackets or an @ to tell one mail from another."""
    bare = re.sub(r"[\s<>]", "", one_line(value, _MAX_ID_LENGTH))
    return next(iter(message_ids(value)), f"<{bare}>" if bare else "")


def date(value: str) -> datetime | None:
    """In UTC, which a date with no zone is taken to be."""
    value = re.sub(r"(?:GMT|UTC)?([+-]\d\d):?(\d\d)(?=\s|$)", r"\1\2", one_line(value, 100))
    for read in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError, IndexError, TypeError):
            found = read(value)
            if found.year < 200:  # Mailers of the year 2000 counted from 1900.
                found = found.replace(year=found.year + 1900)
            if 1900 < found.year < 9000:
                return found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
    return None
