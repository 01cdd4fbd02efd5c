"""The values of headers: encoded words, parameters and ids."""

import binascii
import re
from itertools import groupby, islice
from urllib.parse import unquote_to_bytes

from inboxes.mime import charsets, transfer
from integrations.lib.text import one_line

# Mailers leave a "?" unescaped. The word goes on, unless it ends there or another begins.
_CONTENT = r"(?:[^?]++|(?<!=)\?(?!=)|(?<!=)\?(?==[0-9A-F]{2}[^\s?]{0,100}+\?=))*+"
ENCODED_WORD = rf"=\?[^?\s]{{1,60}}+\?[BbQq]\?{_CONTENT}\?="
_WORD = re.compile(rf"=\?([^?\s]{{1,60}}+)\?([BbQq])\?({_CONTENT})\?=")
_WORDS = re.compile(rf"{ENCODED_WORD}(?:\s*+{ENCODED_WORD})*+")
# A quotation mark ends a value only where a parameter can end, since mailers leave inner ones unescaped.
_PARAMETER = re.compile(
    r"[;\s]([\w-]{1,40}+)(?:\*(\d{1,3}))?(\*)?\s*+=\s*+"
    r"""(?:"((?:[^"\\]++|\\.|"(?!\s*+(?:[;,]|$|\([^"]*$)|\s++[\w*-]++=)(?=[^";]*+"))*+)"?"""
    r"|((?:=\?[^?;]*+\?.\?[^?]*+\?=|[^;])*+))"
)
_MAX_PARAMETERS = 100
MAX_IDS = 50
_MAX_ID_LENGTH = 2000


def text(value: str, most: int = 2000) -> str:
    """As a person reads it: decoded, and on one line."""
    return one_line(_WORDS.sub(_decode_run, value[: most * 10]) if "=?" in value else value, most)


def _decode_run(run: re.Match[str]) -> str:
    # Neighbours are joined before they are decoded, since mailers cut a character in two.
    decoded = []
    for codec, same in groupby(
        _WORD.findall(run[0]), key=lambda word: charsets.codec(word[0].partition("*")[0])
    ):
        kinds = groupby(same, key=lambda word: word[1] in "Bb")
        pieces = (_bytes_of([word[2] for word in words], base64=base64) for base64, words in kinds)
        decoded.append(charsets.decode(b"".join(pieces), codec))
    return "".join(decoded)


def _bytes_of(contents: list[str], *, base64: bool) -> bytes:
    if not base64:
        return binascii.a2b_qp("".join(contents).encode(), header=True)
    pieces = [transfer.from_base64(content.encode()) for content in contents]
    # Either each word only lacks its padding, or one string of base64 was cut anywhere.
    padded = any(content.endswith("=") for content in contents)
    for content, piece in zip(contents[:-1], pieces, strict=False):
        spare_bits = binascii.b2a_base64(piece, newline=False).rstrip(b"=").decode() != content
        if len(content) % 4 and not content.endswith("=") and (padded or spare_bits):
            return transfer.from_base64("".join(contents).encode())
    return b"".join(pieces)


def with_parameters(value: str) -> tuple[str, dict[str, str]]:
    """`text/plain; charset=x` as its lower-case first word and its parameters, joined as in RFC 2231."""
    if not value:
        return "", {}
    first = re.split(r"[;\s(]", value, maxsplit=1)[0]
    plain: dict[str, str] = {}
    pieces: dict[str, dict[int, tuple[bool, str]]] = {}
    for found in islice(_PARAMETER.finditer(value[len(first) : 4000]), _MAX_PARAMETERS):
        name, number, star, quoted, bare = found.groups("")
        piece = re.sub(r'\\([\\"])', r"\1", quoted) if "\\" in quoted else quoted or bare.strip()
        if number or star:
            pieces.setdefault(name.lower(), {}).setdefault(int(number or 0), (bool(star), piece))
        else:
            plain.setdefault(name.lower(), piece)
    joined = {name: _join([given[n] for n in sorted(given)]) for name, given in pieces.items()}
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
