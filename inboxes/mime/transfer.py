"""Content-Transfer-Encoding, as sloppily as mailers write it."""

import binascii
import re
from contextlib import suppress
from email.message import Message

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_JUNK = bytes(set(range(256)) - set(_ALPHABET))
# A mailing list or a scanner may add plain text below the encoded lines: a rule, a sentence or a link.
_FOOTER = re.compile(
    rb"\n(?:[-_*]{2}[-_*=]*+(?:\s|\Z)|={3}|https?://|[\[(* ]{0,4}[A-Z]?[a-z]++[:,]? ++[!-~]++(?<![!-~]{40})"
    rb"(?<! [\w+/=]{4})|[\[(* ]{0,4}[A-Z]?[a-z]++(?: [a-z]++){2}|\r?\n[^\s.:@]{0,80}+(?: ++\S|[.:@]))"
)
_WORD_AFTER_THE_END = re.compile(rb"=\s++[A-Z]?[a-z]{5,30}\s*+\Z")


def from_base64(content: bytes) -> bytes:
    with suppress(binascii.Error):
        return binascii.a2b_base64(content.translate(None, b"\r\n"), strict_mode=True)
    content = content.lstrip()
    if footer := _FOOTER.search(content):
        content = content[: footer.start()]
    if footer := _WORD_AFTER_THE_END.search(content, max(len(content) - 100, 0)):
        content = content[: footer.start() + 1]
    content = content.translate(None, b" \t\r\n")
    if _url_safe(content):
        content = content.translate(bytes.maketrans(b"-_", b"+/"))
    # Padding may be missing, or end every line. A single character left over holds no byte.
    runs = re.split(rb"=+", content.translate(None, _JUNK), maxsplit=len(content) // 40 + 100)
    runs[-1] = runs[-1].replace(b"=", b"")
    return b"".join([binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs])


def _url_safe(content: bytes) -> bool:
    """Whether `-` and `_` stand for `+` and `/`, and are not dirt."""
    if b"+" in content or b"/" in content or content.translate(None, _ALPHABET + b"-_"):
        return False
    return len(content) % 4 == 0 or not content.endswith(b"=")


def decode(content: bytes, encoding: str) -> bytes:
    if "base64" in encoding:
        return from_base64(content)
    if "quoted" in encoding:
        return binascii.a2b_qp(re.sub(rb"=[ \t]++(?=\r?\n)", b"=", content, count=500_000))
    if "uue" in encoding and content.count(b"\n") < len(content) // 40 + 100:  # Real lines are long.
        holder = Message()
        holder["Content-Transfer-Encoding"] = "uuencode"
        holder.set_payload(content.decode("ascii", "surrogateescape"))
        decoded = holder.get_payload(decode=True)
        return decoded if isinstance(decoded, bytes) else content
    return content
