"""Reads an attachment as text, in each of the ways that its recipient's programs might."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import escape

from email_tools.policy.guard.content import File
from inboxes.mime import charsets, headers
from inboxes.mime.parts import TooComplex, read_parts

__all__ = ["TooComplex", "decodings", "unpack"]

_CHARSET = re.compile(r"""(?:charset|encoding)\s*+=?\s*+["']?([\w:.-]{1,40})""", re.IGNORECASE)
_MAX_CHARSETS = 4
_MAX_DEPTH = 3
_SHOWN_HEADERS = ("subject", "from", "to", "cc", "reply-to", "list-unsubscribe")


def decodings(file: File) -> list[str]:
    """Return the different texts that the file gives by its byte order mark, its labels, and as UTF-8."""
    data = file.data
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        is_utf32 = data.startswith(b"\xff\xfe\x00\x00")
        return [data.decode(name, "replace") for name in (["utf-16", "utf-32"] if is_utf32 else ["utf-16"])]

    # Without its zero bytes, UTF-16 or UTF-32 that has no byte order mark can be read too.
    texts = [data.replace(b"\x00", b"").decode("utf-8", "replace")]
    labels = _CHARSET.findall(f"{file.content_type} {texts[0][:4096]}")
    names = list(dict.fromkeys(charsets.codec(label) for label in labels))[:_MAX_CHARSETS]
    if b"\x00" in data:
        names += ["utf_8", "utf_16_le", "utf_16_be"]
    if any(label.lower() in ("utf-7", "utf7") for label in labels):
        names.append("utf_7")
    for name in names:
        with suppress(UnicodeError):
            texts.append(data.decode(name, "replace"))
    return list(dict.fromkeys(texts))


def unpack(file: File, depth: int = 0) -> Iterator[File]:
    """Yield the file and, if it is a mail, its headers and its decoded parts. This may raise TooComplex."""
    yield file
    content_type = file.content_type.strip().lower()
    if content_type.startswith(("message/", "multipart/")) or file.name.lower().rstrip(". ").endswith(
        (".eml", ".mht", ".mhtml")
    ):
        if depth == _MAX_DEPTH:
            raise TooComplex("too many levels")
        for part in read_parts(file.data).walk():
            shown = [headers.text(value, len(value)) for value in map(part.header, _SHOWN_HEADERS)]
            yield File("", "text/plain", "\n".join(shown).encode(errors="replace"))
            # These headers act as a <base> tag does, and so decide where relative URLs lead.
            for base in [*part.fields.get("content-base", []), *part.fields.get("content-location", [])]:
                tag = f'<base href="{escape(headers.text(base, len(base)))}">'
                yield File("", "text/html", tag.encode(errors="replace"))
            if not part.children:
                labelled = f"{part.type}; charset={part.parameters.get('charset', '')}"
                yield from unpack(File(part.filename, labelled, part.content), depth + 1)
