"""Splits a mail into its MIME parts.

A part is only a range of the mail's bytes. That way a large file is never split into lines, the limits
apply before any decoding is done, and an attached mail stays byte for byte as it came.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count

from inboxes.mime import charsets, headers, transfer
from integrations.lib.text import one_line

MAX_PARTS = 1000
MAX_DEPTH = 30
MAX_HEADER_BYTES = 1 << 19
# How many header fields are read for a mail, and for a part within it. Any further ones are skipped.
_MAX_MAIL_FIELDS = 10_000
_MAX_PART_FIELDS = 300

_BLANK_LINE = re.compile(rb"\n\r?\n")
# The end of a header field. A line that starts with whitespace continues the field above it.
_LINE_END = re.compile(r"\n(?![ \t])")
# "Name: value". A name is printable ASCII without a colon.
_FIELD = re.compile(r"([!-9;-~]{1,200})[ \t]*:(.*)", re.DOTALL)
# A file name that is a path: it starts with "/", "C:/", "./" or "~/", or contains "../" or a backslash.
_PATH = re.compile(r"^(?:[A-Za-z]:|[.~])?/|\.\./|\\")
# A well-formed content type, such as "text/plain".
_TYPE = re.compile(r"[a-z0-9][\w.+-]{0,60}/[\w.+-]{1,120}", re.ASCII)
# What may follow the boundary on a delimiter line: "--" on the closing one, then only whitespace.
_DELIMITER_END = re.compile(rb"(--)?[ \t\r]{0,200}(?:\n|\Z)")
# Unicode controls that change the direction of text. They can disguise a file's extension.
_DIRECTION_CONTROLS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")


class TooComplex(Exception):
    """The mail has too many parts or levels. The message completes the sentence "This mail has ..."."""


class Part:
    """A mail, or one MIME part of it. Its headers are read at once, and its children only by `split`."""

    def __init__(
        self,
        raw: bytes,
        start: int,
        end: int,
        default_type: str = "text/plain",
        max_fields: int = _MAX_PART_FIELDS,
    ) -> None:
        self._raw, self._end = raw, end
        # The values of each header, by its lower-case name.
        self.fields: dict[str, list[str]] = {}
        self.fields_in_order: list[tuple[str, str]] = []
        # Whether it has more headers than were read.
        self.headers_cut = False
        self.children: list[Part] = []
        # The part's position in the mail, counted depth first. Stored attachments refer to this number, so
        # the numbering must never change.
        self.number = 0
        # The bytes of the headers, if they are not the UTF-8 that they should be (RFC 6532).
        self._invalid_headers = b""
        self._start = self._read_fields(start, max_fields)
        stated, self.parameters = headers.with_parameters(self.header("content-type"))
        self.type = stated if _TYPE.fullmatch(stated) else default_type
        self.disposition, disposition_parameters = headers.with_parameters(self.header("content-disposition"))
        name = disposition_parameters.get("filename") or self.parameters.get("name", "")
        self.filename = _safe_filename(headers.text(name)) if name else ""
        if self._invalid_headers and "\ufffd" in name:
            self.filename = self._with_decoded_headers.filename or self.filename

    @classmethod
    def from_file(cls, content: bytes, filename: str, kind: str = "application/octet-stream") -> "Part":
        """Make a part of a file that was packed inside another part."""
        part = cls(b"\n" + content, 0, len(content) + 1, kind)
        part.filename = _safe_filename(one_line(filename, 2000))
        return part

    @classmethod
    def from_text(cls, text: str, kind: str = "text/plain") -> "Part":
        """Make a body part of text that is already decoded."""
        part = cls.from_file(b"", "", kind)
        part.text = text.replace("\r\n", "\n").replace("\r", "\n")
        return part

    def _read_fields(self, start: int, max_fields: int) -> int:
        """Read the header fields, and return the offset at which the body begins."""
        raw, limit = self._raw, min(self._end, start + MAX_HEADER_BYTES)
        if raw.startswith((b"\n", b"\r\n"), start, limit):
            return raw.index(b"\n", start) + 1
        blank_line = _BLANK_LINE.search(raw, start, limit)
        header_bytes = raw[start : blank_line.start() if blank_line else limit]
        block = header_bytes.decode(errors="replace")
        if "\ufffd" in block and block.encode() != header_bytes:
            self._invalid_headers = header_bytes
        lines = _LINE_END.split(block.lstrip("\ufeff"), max_fields)
        for index, line in enumerate(lines[:max_fields]):
            if field := _FIELD.match(line):
                value = field[2].replace("\r", "").replace("\n", "").strip()
                self.fields.setdefault(field[1].lower(), []).append(value)
                self.fields_in_order.append((field[1].lower(), value))
            elif index == 0 and not line.startswith(("From ", ">From ")):
                # The first line is neither a field nor an mbox "From " line, so there are no headers.
                return start
            elif index and line.strip() and not blank_line:
                # The blank line after the headers is missing, and this line begins the body.
                return max(raw.find(line[:20].rstrip().encode(), start, limit), start)
        self.headers_cut = len(lines) > max_fields or (not blank_line and limit < self._end)
        return blank_line.end() if blank_line else limit

    def header(self, name: str) -> str:
        """Return the first value of a header, given its lower-case name, or an empty string."""
        return self.fields.get(name, [""])[0]

    def readable_header(self, name: str) -> str:
        """Like `header`, but also decodes bytes that are not UTF-8. That may be a guess, so only show it."""
        value = self.header(name)
        if self._invalid_headers and "\ufffd" in value:
            return self._with_decoded_headers.header(name) or value
        return value

    @cached_property
    def _with_decoded_headers(self) -> "Part":
        # A mailer that puts raw bytes in headers uses the same charset as for the body.
        decoded = charsets.decode(self._invalid_headers, self.parameters.get("charset", ""))
        block = decoded.encode(errors="replace")
        return Part(block, 0, len(block), max_fields=len(self.fields_in_order) + _MAX_PART_FIELDS)

    @property
    def body(self) -> bytes:
        """The bytes after the headers, still in their transfer encoding."""
        return self._raw[self._start : self._end]

    @property
    def content(self) -> bytes:
        """The body with its transfer encoding, such as base64, undone."""
        return transfer.decode(self.body, self.header("content-transfer-encoding").lower())

    @property
    def size(self) -> int:
        """The length of `content`."""
        return transfer.decoded_size(self.body, self.header("content-transfer-encoding").lower())

    @cached_property
    def text(self) -> str:
        """The content decoded from its charset, with Unix line ends."""
        content = self.content
        return charsets.decode(content, self.charset(content)).replace("\r\n", "\n").replace("\r", "\n")

    def charset(self, content: bytes) -> str:
        """Return the charset label from Content-Type or, for HTML, from a <meta> tag in `content`."""
        label = self.parameters.get("charset", "")
        if not label and self.type == "text/html":
            meta = re.search(rb"<meta[^>]{1,200}?charset=[\"']?([\w-]+)", content[:4000], re.IGNORECASE)
            # We just read the tag as ASCII, so it is wrong if it says UTF-16.
            if meta and "16" not in charsets.codec(meta[1].decode())[:6]:
                label = meta[1].decode()
        return label.partition(" ")[0]

    @property
    def span(self) -> slice:
        """The position of the part's body within the raw mail."""
        return slice(self._start, self._end)

    def walk(self) -> Iterator["Part"]:
        """Yield this part and all its descendants, depth first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def split(self, numbers: Iterator[int], depth: int = 1) -> None:
        """Find this part's descendants, and number all of them from `numbers`. Raises TooComplex."""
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
            # The boundary is missing or never occurs. Show the content as text, so that it is not lost.
            self.type = "text/plain"

    def _between_boundaries(self) -> Iterator["Part"]:
        """Yield the children of a multipart (RFC 2046)."""
        if not (boundary := self.parameters.get("boundary", "").strip()[:500].encode()):
            return
        default = "message/rfc822" if self.type == "multipart/digest" else "text/plain"
        raw, start = self._raw, None
        for line_start, line_end, is_closing in _delimiters(raw, boundary, self._start, self._end):
            if start is not None:
                yield Part(raw, start, max(line_start, start), default)
            if is_closing:
                return
            start = line_end
        if start is not None and start < self._end:  # The closing delimiter is missing.
            yield Part(raw, start, self._end, default)

    def _signed_content(self) -> Iterator["Part"]:
        """Yield the mail that is wrapped inside an S/MIME signature, as Outlook can send it.

        The signature is not verified.
        """
        inner = None
        if self.type.endswith("pkcs7-mime"):
            from asn1crypto import cms  # Few installations ever need it.

            with suppress(ValueError, TypeError, KeyError, RecursionError):
                inner = cms.ContentInfo.load(self.content)["content"]["encap_content_info"]["content"].native
        if isinstance(inner, bytes):
            yield Part(inner, 0, len(inner))


def _delimiters(raw: bytes, boundary: bytes, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    """Find the delimiter lines of a multipart.

    For each, yield where the part before it ends, where the next begins, and whether it is the closing one.
    """
    needle = b"\n--" + boundary
    position = max(start - 1, 0)
    # Lines that only begin like a delimiter cost time too, so their number is limited as well.
    for _ in range(MAX_PARTS * 100):
        found = raw.find(needle, position, end)
        if found < 0:
            return
        position = found + len(needle)
        if rest := _DELIMITER_END.match(raw, position, end):
            # The line break before a delimiter belongs to the delimiter, not to the part.
            part_end = found - 1 if raw[found - 1 : found] == b"\r" else found
            yield part_end, rest.end(), bool(rest[1])
    raise TooComplex(f"more than {MAX_PARTS:,} parts")


def _safe_filename(name: str) -> str:
    """Return a file name without folders or direction controls, and of at most 255 characters."""
    name = _DIRECTION_CONTROLS.sub("", name)
    # Some mailers wrap the name in an extra pair of quotation marks.
    if len(name) > 2 and name[0] == name[-1] and name[0] in "'\"" and name[0] not in name[1:-1]:
        name = name[1:-1]
    if _PATH.search(name):
        name = re.split(r"[/\\]", name)[-1]
    # A slash that is left, as in "Invoice 03/2026.pdf", is part of the name.
    name = name.replace("/", "_").strip()
    if not name.strip("."):
        return ""
    # Shorten in the middle, to keep the extension.
    return name if len(name) <= 255 else f"{name[:200]}~{name[-54:]}"


def read_headers(raw: bytes) -> Part:
    """Return the mail as one part, with its headers read but its body not split."""
    if b"\n" not in raw[:MAX_HEADER_BYTES]:  # Classic Mac OS line ends.
        raw = raw.replace(b"\r", b"\n")
    # Skip blank lines above the first header.
    start = len(raw[:100]) - len(raw[:100].lstrip(b"\r\n"))
    return Part(raw, start, len(raw), max_fields=_MAX_MAIL_FIELDS)


def read_parts(raw: bytes) -> Part:
    """Return the mail with all its parts split and numbered. Raises TooComplex past the limits."""
    root = read_headers(raw)
    root.split(count())
    return root
