"""Decodes header values: encoded words (RFC 2047), parameters (RFC 2231) and message ids."""

import binascii
import re
from collections.abc import Iterator
from itertools import groupby, islice
from urllib.parse import unquote_to_bytes

from inboxes.mime import charsets, transfer
from integrations.lib.text import one_line

# Outlook and Gmail may replace the Message-ID of a mail that they send, and keep the old one in these.
ORIGINAL_ID_HEADERS = ("X-Microsoft-Original-Message-ID", "X-Google-Original-Message-ID")

# An encoded word is =?charset?B-or-Q?text?=. Mailers leave "?" unescaped in the text, so a "?" counts as
# text unless it starts another word ("=?") or ends this one ("?="). Even "?=" counts as text if the "="
# begins a hex escape and the word is closed later, as in "Oui?=C3=A9?=".
_ENCODED_TEXT = r"(?>[^?]++|(?<!=)\?(?!=)|(?<!=)\?(?==[0-9A-F]{2}[^\s?]{0,100}+\?=))*+"
ENCODED_WORD = rf"=\?[^?\s]{{1,60}}+\?[BbQq]\?{_ENCODED_TEXT}\?="
# One encoded word, with groups for its charset, its encoding and its text.
_WORD = re.compile(rf"=\?([^?\s]{{1,60}}+)\?([BbQq])\?({_ENCODED_TEXT})\?=")
# Adjacent encoded words. The whitespace between them is not part of the text.
_WORD_RUN = re.compile(rf"{ENCODED_WORD}(?>\s*+{ENCODED_WORD})*+")
# One parameter of a header such as Content-Type.
_PARAMETER = re.compile(
    # The name. RFC 2231 may add a section number ("*0"), and a "*" if the value is percent-encoded.
    r"[;\s]([\w-]{1,40}+)(?:\*(\d{1,3}))?(\*)?\s*+=\s*+"
    # A quoted value. Mailers leave inner quotation marks unescaped, so one ends the value only where a
    # parameter can end (before ";", ",", a comment, another parameter or the end), or if no other follows.
    r"""(?:"((?>[^"\\]++|\\.|"(?!\s*+(?:[;,]|$|\([^"]*$)|\s++[\w*-]++=)(?=[^";]*+"))*+)"?"""
    # Or a bare value, up to the next semicolon that is not inside an encoded word.
    r"|((?>=\?[^?;]*+\?.\?[^?]*+\?=|[^;])*+))"
)
_MAX_PARAMETERS = 100
MAX_IDS = 50
_MAX_ID_LENGTH = 2000


def text(value: str, limit: int = 2000) -> str:
    """Return a header value as a person would read it: decoded, on one line, and cut to `limit`."""
    decoded = text_as_labelled(value, limit)
    if "\ufffd" not in decoded or "\ufffd" in value:
        return decoded
    # An encoded word does not fit its label. Single words are too short to tell a charset from, so the
    # bytes of the whole value are decoded together.
    value = value[: limit * 10]
    pieces, position = [], 0
    for run in _WORD_RUN.finditer(value):
        pieces.append(value[position : run.start()].encode())
        pieces += [content for _, content in _contents_of_run(run)]
        position = run.end()
    pieces.append(value[position:].encode())
    return one_line(charsets.decode(b"".join(pieces), "utf-8"), limit)


def text_as_labelled(value: str, limit: int = 2000) -> str:
    """Like `text`, but with replacement characters where a label does not fit. Identities use this."""
    if "=?" in value:
        # Encoding makes text longer, so more than `limit` characters must be decoded.
        value = _WORD_RUN.sub(_decode_run, value[: limit * 10])
    return one_line(value, limit)


def _decode_run(run: re.Match[str]) -> str:
    return "".join(charsets.decode_as_labelled(content, codec) for codec, content in _contents_of_run(run))


def _contents_of_run(run: re.Match[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the codec and the bytes of adjacent encoded words.

    Mailers split a multi-byte character over two words, so words in the same charset are joined.
    """
    for codec, words in groupby(_WORD.findall(run[0]), key=_codec_of):
        pieces = []
        for encoding, same_encoding in groupby(words, key=lambda word: word[1].upper()):
            contents = [content for _, _, content in same_encoding]
            if encoding == "B":
                pieces.append(_from_base64_words(contents))
            else:
                pieces.append(binascii.a2b_qp("".join(contents).encode(), header=True))
        yield codec, b"".join(pieces)


def _codec_of(word: tuple[str, str, str]) -> str:
    # RFC 2231 allows a language after the charset, as in "utf-8*en".
    return charsets.codec(word[0].partition("*")[0])


def _from_base64_words(contents: list[str]) -> bytes:
    """Decode the texts of adjacent base64 words.

    A word of incomplete length either just lacks its padding, or is a piece of one base64 string that was
    split at an arbitrary point. It is a piece if another word has padding, or if it has leftover bits.
    """
    pieces = [transfer.from_base64(content.encode()) for content in contents]
    padded = any(content.endswith("=") for content in contents)
    for content, piece in zip(contents[:-1], pieces, strict=False):
        spare_bits = binascii.b2a_base64(piece, newline=False).rstrip(b"=").decode() != content
        if len(content) % 4 and not content.endswith("=") and (padded or spare_bits):
            return transfer.from_base64("".join(contents).encode())
    return b"".join(pieces)


def with_parameters(value: str) -> tuple[str, dict[str, str]]:
    """Split a value such as `text/plain; charset=x` into its lower-case first word and its parameters."""
    if not value:
        return "", {}
    first_word = re.split(r"[;\s(]", value, maxsplit=1)[0]
    parameters: dict[str, str] = {}
    # RFC 2231 splits a long value into numbered sections. Each is (is percent-encoded, text).
    sections: dict[str, dict[int, tuple[bool, str]]] = {}
    for found in islice(_PARAMETER.finditer(value[len(first_word) : 4000]), _MAX_PARAMETERS):
        name, number, star, quoted, bare = found.groups("")
        piece = quoted or bare.strip()
        if "\\" in quoted:
            # Undo only these two escapes, because the backslashes of Windows paths come unescaped.
            piece = re.sub(r'\\([\\"])', r"\1", quoted)
        if number or star:
            sections.setdefault(name.lower(), {}).setdefault(int(number or 0), (bool(star), piece))
        else:
            parameters.setdefault(name.lower(), piece)
    for name, numbered in sections.items():  # These win over a plain parameter of the same name.
        content, label = _join_sections([numbered[number] for number in sorted(numbered)])
        # Only file names may be guessed. Part numbers depend on other parameters, such as the boundary.
        if name in ("name", "filename"):
            parameters[name] = charsets.decode(content, label or "utf-8")
        else:
            parameters[name] = charsets.decode_as_labelled(content, label)
    return first_word.lower().strip('"'), parameters


def _join_sections(pieces: list[tuple[bool, str]]) -> tuple[bytes, str]:
    """Return an RFC 2231 value's bytes and charset. Its first section may begin with `charset'language'`."""
    label = ""
    if pieces[0][0] and pieces[0][1].count("'") >= 2:
        label, _, rest = pieces[0][1].split("'", 2)
        pieces[0] = (True, rest)
    content = b"".join(unquote_to_bytes(piece) if escaped else piece.encode() for escaped, piece in pieces)
    return content, label


def message_ids(value: str) -> list[str]:
    """Return the ids in a header such as References, each in angle brackets.

    If there are more than MAX_IDS, keep the first, which began the thread, and the latest ones.
    """
    # Some mailers encode the whole header, and some leave out the brackets.
    value = text_as_labelled(value, 100_000) if value.startswith("=?") else one_line(value, 100_000)
    found = re.findall(r"<([^<>]*)>", value)
    if not found:
        found = [word for word in re.split(r"[\s,<>]+", value) if "@" in word]
    bare_ids = [candidate.replace(" ", "")[:_MAX_ID_LENGTH] for candidate in found]
    ids = [f"<{bare}>" for bare in bare_ids if bare]
    if len(ids) > MAX_IDS:
        return [ids[0], *ids[-(MAX_IDS - 1) :]]
    return ids


def own_id(value: str) -> str:
    """Return the id in a Message-ID header, in angle brackets, or an empty string if it has none.

    An id with neither brackets nor an "@" is accepted too, because it still tells mails apart.
    """
    if ids := message_ids(value):
        return ids[0]
    bare = re.sub(r"[\s<>]", "", one_line(value, _MAX_ID_LENGTH))
    return f"<{bare}>" if bare else ""
