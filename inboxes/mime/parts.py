"""Cuts a mail into its parts.

A part is a range of the mail's bytes. So a large file is never split into lines, the limits hold
before any work is done, and an attached mail stays byte for byte as it came.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count

from asn1crypto import cms

from inboxes.mime import charsets, headers, transfer

MAX_PARTS = 1000
MAX_DEPTH = 30
MAX_HEADER_BYTES = 1 << 19
# Of a mail, and of a part within it. Any further ones are skipped.
_MAIL_FIELDS, _PART_FIELDS = 10_000, 300

_BLANK_LINE = re.compile(rb"\n\r?\n")
_LINE_END = re.compile(r"\n(?![ \t])")
_FIELD = re.compile(r"([!-9;-~]{1,200})[ \t]*:(.*)", re.DOTALL)
_PATH = re.compile(r"^(?:[A-Za-z]:|[.~])?/|\.\./|\\")
_TYPE = re.compile(r"[a-z0-9][\w.+-]{0,60}/[\w.+-]{1,120}", re.ASCII)


class TooComplex(Exception):
    pass


class Part:
    def __init__(
        self, raw: bytes, start: int, end: int, default_type: str = "text/plain", fields: int = _PART_FIELDS
    ) -> None:
        self._raw, self._end = raw, end
        self.fields: dict[str, list[str]] = {}
        self.fields_in_order: list[tuple[str, str]] = []
        # Whether it has more headers than were read.
        self.headers_cut = False
        self.children: list[Part] = []
        # Its place among all the mail's parts. Stored attachments point at it, so the order must stay.
        self.number = 0
        self._start = self._read_fields(start, fields)
        stated, self.parameters = headers.with_parameters(self.header("content-type"))
        self.type = stated if _TYPE.fullmatch(stated) else default_type
        self.disposition, given = headers.with_parameters(self.header("content-disposition"))
        name = headers.text(given.get("filename") or self.parameters.get("name", ""))
        self.filename = _plain_name(name) if name else ""

    def _read_fields(self, start: int, most: int) -> int:
        """Return where the body begins."""
        raw, limit = self._raw, min(self._end, start + MAX_HEADER_BYTES)
        if raw.startswith((b"\n", b"\r\n"), start, limit):
            return raw.index(b"\n", start) + 1
        blank = _BLANK_LINE.search(raw, start, limit)
        block = charsets.decode(raw[start : blank.start() if blank else limit])
        lines = _LINE_END.split(block.lstrip("\ufeff"), most)
        for index, line in enumerate(lines[:most]):
            if field := _FIELD.match(line):
                value = field[2].replace("\r", "").replace("\n", "").strip()
                self.fields.setdefault(field[1].lower(), []).append(value)
                self.fields_in_order.append((field[1].lower(), value))
            elif index == 0 and not line.startswith(("From ", ">From ")):
                return start
            elif index and line.strip() and not blank:  # The blank line is missing, and this is the body.
                return max(raw.find(line[:20].rstrip().encode(), start, limit), start)
        self.headers_cut = len(lines) > most or (not blank and limit < self._end)
        return blank.end() if blank else limit

    def header(self, name: str) -> str:
        return self.fields.get(name, [""])[0]

    @property
    def body(self) -> bytes:
        return self._raw[self._start : self._end]

    @property
    def content(self) -> bytes:
        return transfer.decode(self.body, self.header("content-transfer-encoding").lower())

    @cached_property
    def text(self) -> str:
        content = self.content
        return charsets.decode(content, self.charset(content)).replace("\r\n", "\n").replace("\r", "\n")

    def charset(self, content: bytes) -> str:
        label = self.parameters.get("charset", "")
        if not label and self.type == "text/html":
            stated = re.search(rb"<meta[^>]{1,200}?charset=[\"']?([\w-]+)", content[:4000], re.IGNORECASE)
            # A label that can be read as ASCII is wrong to say UTF-16.
            label = (
                stated[1].decode() if stated and "16" not in charsets.codec(stated[1].decode())[:6] else ""
            )
        return label.partition(" ")[0]

    @property
    def span(self) -> slice:
        """Where its body is in the mail."""
        return slice(self._start, self._end)

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def split(self, numbers: Iterator[int], depth: int = 1) -> None:
        self.number = next(numbers)
        if self.number > MAX_PARTS:
            raise TooComplex(f"more than {MAX_PARTS:,} parts")
        if depth > MAX_DEPTH + 1:
            raise TooComplex(f"parts nested more than {MAX_DEPTH} levels deep")
        multipart = self.type.startswith("multipart/")
        for child in self._between_boundaries() if multipart else self._signed_content():
            child.split(numbers, depth + 1)
            self.children.append(child)
        if multipart and not self.children:
            self.type = "text/plain"

    def _between_boundaries(self) -> Iterator["Part"]:
        if not (boundary := self.parameters.get("boundary", "").strip()[:500].encode()):
            return
        default = "message/rfc822" if self.type == "multipart/digest" else "text/plain"
        raw, start = self._raw, None
        for line_start, line_end, last in _delimiters(raw, boundary, self._start, self._end):
            if start is not None:
                yield Part(raw, start, max(line_start, start), default)
            if last:
                return
            start = line_end
        if start is not None and start < self._end:  # The closing delimiter is missing.
            yield Part(raw, start, self._end, default)

    def _signed_content(self) -> Iterator["Part"]:
        """Outlook can wrap a whole mail inside its signature, which we don't verify."""
        inner = None
        if self.type.endswith("pkcs7-mime"):
            with suppress(ValueError, TypeError, KeyError, RecursionError):
                inner = cms.ContentInfo.load(self.content)["content"]["encap_content_info"]["content"].native
        if isinstance(inner, bytes):
            yield Part(inner, 0, len(inner))


def _delimiters(raw: bytes, boundary: bytes, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    """Of each: where the part before it ends, where the next begins, and whether it is the last."""
    needle, position = b"\n--" + boundary, max(start - 1, 0)
    for _ in range(MAX_PARTS * 100):  # Lines that only look like one are not free either.
        if (found := raw.find(needle, position, end)) < 0:
            return
        position = found + len(needle)
        if rest := _DELIMITER_END.match(raw, position, end):
            yield found - (raw[found - 1 : found] == b"\r"), rest.end(), bool(rest[1])
    raise TooComplex(f"more than {MAX_PARTS:,} parts")


_DELIMITER_END = re.compile(rb"(--)?[ \t\r]{0,200}(?:\n|\Z)")


def _plain_name(name: str) -> str:
    """No folders, and none of the marks that turn text around to disguise an extension."""
    name = re.sub("[\u200e\u200f\u202a-\u202e\u2066-\u2069]", "", name)
    if len(name) > 2 and name[0] == name[-1] and name[0] in "'\"" and name[0] not in name[1:-1]:
        name = name[1:-1]
    # "Invoice 03/2026.pdf" is no path.
    name = (re.split(r"[/\\]", name)[-1] if _PATH.search(name) else name.replace("/", "_")).strip()
    if not name.strip("."):
        return ""
    return name if len(name) <= 255 else f"{name[:200]}~{name[-54:]}"


def top(raw: bytes) -> Part:
    """The mail with its headers read, and nothing else."""
    if b"\n" not in raw[:MAX_HEADER_BYTES]:  # Classic Mac OS line ends.
        raw = raw.replace(b"\r", b"\n")
    start = len(raw[:100]) - len(raw[:100].lstrip(b"\r\n"))
    return Part(raw, start, len(raw), fields=_MAIL_FIELDS)


def tree(raw: bytes) -> Part:
    """Raises TooComplex."""
    root = top(raw)
    root.split(count())
    return root
