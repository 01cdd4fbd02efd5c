"""Writes an outgoing mail as raw bytes, for SMTP and for the Sent and Drafts folders.

The same mail always gives the same bytes. They are ASCII, in lines of at most 998 characters, so a server
needs neither 8BITMIME nor SMTPUTF8.

The headers do not go through `EmailMessage`. It decodes text that looks like an encoded word, which can turn
into a line break, and it encodes a long Message-ID in References, which breaks threading.
"""

import base64
import hashlib
import quopri
import re
from collections.abc import Iterable, Sequence
from datetime import UTC
from email.header import Header
from email.message import Message
from email.utils import collapse_rfc2231_value, format_datetime, formataddr, parseaddr
from urllib.parse import quote

from integrations.providers.types import File, OutgoingEmail

CRLF = b"\r\n"
_FOLD_AT = 78
_LINE_BREAK = re.compile(rb"\r\n|\r|\n")
# What cannot travel without a transfer encoding: 8-bit and control characters, and overlong lines.
_NEEDS_ENCODING = re.compile(rb"[^\t\n -~]|^.{999}", re.MULTILINE)
# What a header cannot hold as it is: the same, and a word that is too long to fold.
_NEEDS_ENCODED_WORDS = re.compile(r"[^\t -~]|\S{900}|\s{20}")
_TOKEN = re.compile(r"[\w!#$&^.+-]+", re.ASCII)
# A receiving server writes this header. From a caller, it could make the mail look verified.
_NEVER_WRITTEN = "authentication-results"


def render(email: OutgoingEmail, *, with_bcc: bool = False) -> bytes:
    """Return the whole mail, with CRLF line endings."""
    headers = [_address_header("From", email.from_address)]
    for name, addresses in (("To", email.to), ("Cc", email.cc), ("Bcc", email.bcc if with_bcc else ())):
        if addresses:
            headers.append(_header(name, ", ".join(addresses)))
    if email.reply_to:
        headers.append(_address_header("Reply-To", email.reply_to))
    # A subject is plain text, so a reader must not decode any part of it.
    headers.append(_header("Subject", email.subject, encode="=?" in email.subject))
    if email.date:
        headers.append(_header("Date", format_datetime(email.date.astimezone(UTC))))
    headers += [_header(name, value) for name, value in _other_headers(email)]
    headers.append(_header("MIME-Version", "1.0"))
    return b"".join(headers) + _body(email)


def _other_headers(email: OutgoingEmail) -> list[tuple[str, str]]:
    # Sorted, because PostgreSQL does not keep the order of stored headers.
    return sorted(pair for pair in email.headers.items() if pair[0].lower() != _NEVER_WRITTEN)


def _header(name: str, value: str, *, encode: bool = False) -> bytes:
    value = " ".join(value.splitlines()).strip()
    if name.lower() in ("references", "in-reply-to"):
        # Encoded words are not allowed here, so leave out an id from received mail that would need them.
        value = " ".join(word for word in value.split() if not _NEEDS_ENCODED_WORDS.search(word))
        if not value:
            return b""
    if encode or _NEEDS_ENCODED_WORDS.search(value):
        return f"{name}: {_encoded_words(name, value)}".encode() + CRLF
    lines = [f"{name}:"]
    for number, word in enumerate(re.findall(r"\s+\S+", f" {value}")):
        if number and len(lines[-1]) + len(word) > _FOLD_AT:
            lines.append("")
        lines[-1] += word
    return "\r\n".join(lines).encode() + CRLF


def _encoded_words(header_name: str, text: str) -> str:
    return Header(text, "utf-8", header_name=header_name).encode(linesep="\r\n", maxlinelen=76)


def _address_header(name: str, value: str) -> bytes:
    display_name, address = parseaddr(value)
    if _NEEDS_ENCODED_WORDS.search(display_name) or "=?" in display_name:
        return f"{name}: {_encoded_words(name, display_name)}\r\n <{address}>".encode() + CRLF
    return f"{name}: {formataddr((display_name, address))}".encode() + CRLF


def _body(email: OutgoingEmail) -> bytes:
    """Return the Content headers and the body. Files that the HTML refers to stay next to it."""
    inline = [file for file in email.files if file.content_id and email.html]
    attached = [file for file in email.files if not (file.content_id and email.html)]
    body = _text_part("plain", email.text)
    if email.html:
        html = _text_part("html", email.html)
        if inline:
            html = _multipart('related; type="text/html"', [html, *map(_file_part, inline)])
        body = _multipart("alternative", [body, html])
    return _multipart("mixed", [body, *map(_file_part, attached)]) if attached else body


def _multipart(subtype: str, parts: Sequence[bytes]) -> bytes:
    # No part can contain a hash of itself, so this boundary is in none of them.
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    boundary = f"=_{digest.hexdigest()[:32]}"
    lines = [f'Content-Type: multipart/{subtype};\r\n boundary="{boundary}"'.encode(), b""]
    for part in parts:
        lines += [f"--{boundary}".encode(), part]
    return CRLF.join([*lines, f"--{boundary}--".encode(), b""])


def _text_part(subtype: str, text: str) -> bytes:
    content, encoding = _LINE_BREAK.sub(b"\n", text.encode()), "7bit"
    if not content.endswith(b"\n"):
        content += b"\n"
    if _NEEDS_ENCODING.search(content):
        content, encoding = quopri.encodestring(content), "quoted-printable"
    headers = f"Content-Type: text/{subtype}; charset=utf-8\r\nContent-Transfer-Encoding: {encoding}\r\n"
    return headers.encode() + CRLF + content.replace(b"\n", CRLF)


def _file_part(file: File) -> bytes:
    parsed = Message()
    parsed["Content-Type"] = file.content_type
    content_type = parsed.get_content_type()
    parameters = {name: collapse_rfc2231_value(value) for name, value in (parsed.get_params() or [])[1:]}
    if content_type == "message/rfc822" and not _NEEDS_ENCODING.search(file.content.replace(CRLF, b"\n")):
        content, encoding = _LINE_BREAK.sub(CRLF, file.content), "7bit"
    else:
        content, encoding = base64.encodebytes(file.content).replace(b"\n", CRLF), "base64"
        main, _, sub = content_type.partition("/")
        # RFC 2045 does not allow base64 for these two.
        if main in ("message", "multipart") or not (_TOKEN.fullmatch(main) and _TOKEN.fullmatch(sub)):
            content_type, parameters = "application/octet-stream", {}
    disposition = "inline" if file.content_id else "attachment"
    headers = [
        _with_parameters("Content-Type", content_type, parameters.items()),
        _with_parameters("Content-Disposition", disposition, [("filename", file.filename)]),
        _header("Content-Transfer-Encoding", encoding),
        _header("Content-ID", f"<{file.content_id}>") if file.content_id else b"",
    ]
    return b"".join(headers) + CRLF + content


def _with_parameters(header_name: str, value: str, parameters: Iterable[tuple[str, str]]) -> bytes:
    items = [f"{header_name}: {value}"]
    for name, text in parameters:
        if _TOKEN.fullmatch(name):
            items += _parameter(name, text)
    return ";\r\n ".join(items).encode() + CRLF


def _parameter(name: str, text: str) -> list[str]:
    """Write a parameter in quotes if it is simple, and otherwise in the numbered pieces of RFC 2231."""
    if not re.search(r'[^ -~]|["\\]|=\?', text):
        return [f'{name}="{text}"']
    pieces = [quote(text[start : start + 20], safe="") for start in range(0, len(text), 20)]
    pieces[0] = f"utf-8''{pieces[0]}"
    if len(pieces) == 1:
        return [f"{name}*={pieces[0]}"]
    return [f"{name}*{number}*={piece}" for number, piece in enumerate(pieces)]
