"""Undoes Content-Transfer-Encoding, and tolerates the mistakes that mailers make in it."""

import binascii
import re
from contextlib import suppress
from email.message import Message

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_WITHOUT_PADDING = _ALPHABET.removesuffix(b"=")
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
# A mailing list or a virus scanner may add plain text below the base64. This matches its first line.
_FOOTER = re.compile(
    # A horizontal rule or a signature separator, or a link.
    rb"\n(?:[-_*]{2}[-_*=]*+(?:\s|\Z)|={3}|https?://"
    # A word, a space, and something that does not look like base64 (very long, or a group of four).
    rb"|[\[(* ]{0,4}[A-Z]?[a-z]++[:,]? ++[!-~]++(?<![!-~]{40})(?<! [\w+/=]{4})"
    # Three words in a row.
    rb"|[\[(* ]{0,4}[A-Z]?[a-z]++(?: [a-z]++){2}"
    # After a blank line, any line with a space or with punctuation that base64 does not use.
    rb"|\r?\n[^\s.:@]{0,80}+(?: ++\S|[.:@]))"
)
# A footer of a single word, which can be told from base64 only because it follows the padding.
_WORD_AFTER_PADDING = re.compile(rb"=\s++[A-Z]?[a-z]{5,30}\s*+\Z")


def from_base64(content: bytes) -> bytes:
    """Decode base64. If it is not strictly valid, drop any footer and stray characters, and decode the
    rest.
    """
    with suppress(binascii.Error):
        return binascii.a2b_base64(content.translate(None, b"\r\n"), strict_mode=True)
    content = content.lstrip()
    if footer := _FOOTER.search(content):
        content = content[: footer.start()]
    if footer := _WORD_AFTER_PADDING.search(content, max(len(content) - 100, 0)):
        content = content[: footer.start() + 1]
    content = content.translate(None, b" \t\r\n")
    if _url_safe(content):
        content = content.translate(bytes.maketrans(b"-_", b"+/"))
    # Padding may be missing, or may end every line, so each run between paddings is decoded on its own. The
    # number of runs is limited, to bound the memory used.
    runs = re.split(rb"=+", content.translate(None, _NOT_BASE64), maxsplit=len(content) // 40 + 100)
    runs[-1] = runs[-1].replace(b"=", b"")
    decoded = []
    for run in runs:
        if len(run) % 4 == 1:  # A single leftover character is too short to hold a byte.
            run = run[:-1]
        decoded.append(binascii.a2b_base64(run + b"=="))
    return b"".join(decoded)


def _url_safe(content: bytes) -> bool:
    """Return whether `-` and `_` stand for `+` and `/` (URL-safe base64), rather than being stray."""
    if b"+" in content or b"/" in content or content.translate(None, _ALPHABET + b"-_"):
        return False
    return len(content) % 4 == 0 or not content.endswith(b"=")


def decoded_size(content: bytes, encoding: str) -> int:
    """Return the length of what `decode` returns. Valid base64 is only counted, which is much faster."""
    if "base64" in encoding:
        others = content.translate(None, _WITHOUT_PADDING)
        characters = len(content) - len(others)
        padding = others.translate(None, b"\r\n")
        is_padded = padding in (b"", b"=", b"==") and (characters + len(padding)) % 4 == 0
        if is_padded and content[-100:].rstrip(b"\r\n").endswith(padding):
            return characters * 3 // 4
    return len(decode(content, encoding))


def decode(content: bytes, encoding: str) -> bytes:
    """Undo the transfer encoding with this lower-case name. Misspelt names are matched by a fragment."""
    if "base64" in encoding:
        return from_base64(content)
    if "quoted" in encoding:
        # Remove whitespace after the "=" of a soft line break, which would hide it from the decoder.
        return binascii.a2b_qp(re.sub(rb"=[ \t]++(?=\r?\n)", b"=", content, count=500_000))
    # Real uuencoded lines are long. Very many short lines would only use up memory.
    if "uue" in encoding and content.count(b"\n") < len(content) // 40 + 100:
        holder = Message()
        holder["Content-Transfer-Encoding"] = "uuencode"
        holder.set_payload(content.decode("ascii", "surrogateescape"))
        decoded = holder.get_payload(decode=True)
        return decoded if isinstance(decoded, bytes) else content
    return content
