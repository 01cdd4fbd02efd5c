"""Content-Transfer-Encoding, as sloppily as mailers write it."""

import binascii
import re
from contextlib import suppress
from email.message import Message

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_JUNK = bytes(set(range(256)) - set(_ALPHABET))
# A mailing list or a scanner may add plain text below the encoded lines.
_FOOTER = re.compile(rb"\n(?:--|__|\r?\n[^\s]{0,80}+ +\S)")


def from_base64(content: bytes) -> bytes:
    with suppress(binascii.Error):
        return binascii.a2b_base64(content.translate(None, b"\r\n"), strict_mode=True)
    content = content.lstrip()
    if footer := _FOOTER.search(content):
        content = content[: footer.start()]
    decoded = bytearray()
    # Padding may be missing, or end every line. A single character left over holds no byte.
    for found in re.finditer(rb"[^=]{2,}", content.translate(None, _JUNK)):
        run = found[0]
        decoded += binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==")
    return bytes(decoded)


def decode(content: bytes, encoding: str) -> bytes:
    if "base64" in encoding:
        return from_base64(content)
    if "quoted" in encoding:
        return binascii.a2b_qp(re.sub(rb"=[ \t]++(?=\r?\n)", b"=", content))
    if "uue" in encoding:
        holder = Message()
        holder["Content-Transfer-Encoding"] = "uuencode"
        holder.set_payload(content.decode("ascii", "surrogateescape"))
        decoded = holder.get_payload(decode=True)
        return decoded if isinstance(decoded, bytes) else content
    return content
