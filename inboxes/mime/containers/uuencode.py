"""Finds uuencoded files in the text of a mail, as scripts and old mail programs write them."""

import binascii
import io
import re
from itertools import islice

from inboxes.mime.containers.contents import MAX_FILES
from inboxes.mime.parts import Part

_BEGIN = re.compile(r"^begin(?P<base64>-base64)? [0-7]{3,6} (?P<name>[^\n]{1,300}+)\n", re.MULTILINE)
# The lines of a file use no lower-case letters. The last one stands for no bytes: "`", a space or nothing.
_LINES = re.compile(r"(?P<lines>[ -`\n]*+)(?<=\n)end[ \t]*+(?:\n|\Z)")
# What `uuencode -m` writes.
_BASE64_LINES = re.compile(r"(?P<lines>[A-Za-z0-9+/\n]*+(?:={1,2}\n)?)====(?:\n|\Z)")


def may_hold_files(text: str) -> bool:
    return (text.startswith("begin") or "\nbegin" in text) and bool(_BEGIN.search(text))


def extract(text: str) -> tuple[str, list[Part]]:
    """Return the text without its files, and the files. A damaged or incomplete file stays in the text."""
    pieces, files, position = [], [], 0
    for begin in islice(_BEGIN.finditer(text), MAX_FILES):
        block = (_BASE64_LINES if begin["base64"] else _LINES).match(text, begin.end())
        if block is None:
            continue
        lines = block["lines"].encode()
        try:
            content = binascii.a2b_base64(lines) if begin["base64"] else _decode(lines)
        except ValueError:
            continue
        files.append(Part.from_file(content, begin["name"]))
        pieces.append(text[position : begin.start()])
        position = block.end()
    return "".join([*pieces, text[position:]]), files


def _decode(lines: bytes) -> bytes:
    """Decode the lines between "begin" and "end". Raises ValueError if they are not uuencoded."""
    if lines.count(b"\n") > len(lines) // 20 + 100:
        raise ValueError("The lines are too short.")
    content = bytearray()
    for line in io.BytesIO(lines):
        if line.strip():
            # The first character gives the number of bytes. Some encoders add a checksum after those.
            size = (line[0] - 32) % 64
            content += binascii.a2b_uu(line[: 1 + (size * 4 + 2) // 3])
    # Lines lose their trailing spaces on the way, so short ones are filled up. But not to this extent.
    if len(content) > 2 * len(lines):
        raise ValueError("The lines are shorter than they say.")
    return bytes(content)
