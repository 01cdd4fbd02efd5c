"""Turns the JSON that is pushed to us into a raw mail, so that every path is read by the same parser."""

import base64
import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from email.utils import quote as escape
from typing import Any
from urllib.parse import quote

from inboxes.mime import addresses, charsets, parts, transfer
from integrations.lib.errors import UserFacingError
from integrations.lib.text import one_line
from integrations.providers import File

Headers = list[tuple[str, str]]

_PLAIN_KEYS = ("from", "to", "cc", "reply_to", "subject", "text", "html", "internet_message_id")
_POSTMARK_KEYS = (
    *("From", "FromName", "FromFull", "To", "ToFull", "Cc", "CcFull", "Bcc", "BccFull", "ReplyTo"),
    *("Subject", "Date", "TextBody", "HtmlBody", "StrippedTextReply", "Headers", "Attachments", "RawEmail"),
    *("MessageID", "MessageStream", "MailboxHash", "OriginalRecipient", "RecordType", "Tag"),
)
# More than the parser reads of any header, so that it notices the excess and flags the mail.
_MAX_HEADER_LENGTH = addresses.MAX_LENGTH + 1000


class BadPayload(UserFacingError):
    """The JSON cannot be turned into a mail. `field` names the key at fault, if there is one."""

    def __init__(self, sentence: str, field: str = "") -> None:
        super().__init__(sentence)
        self.field = field


def from_plain_json(data: Any) -> bytes:
    """Build a mail from the JSON that a `raw` inbox accepts: from, to, subject, text and so on."""
    post = _object(data)
    sender = _string(post, "from")
    if not addresses.addresses(sender):
        raise BadPayload("Give the sender's address, such as Ada <ada@example.org>.", "from")
    headers = [
        ("From", sender),
        *((name.replace("_", "-").title(), _address_list(post, name)) for name in ("to", "cc", "reply_to")),
        ("Subject", _string(post, "subject")),
        ("Message-ID", _string(post, "internet_message_id")),
    ]
    text, html = _string(post, "text"), _string(post, "html")
    _refuse_misplaced_text(post, _PLAIN_KEYS, "text", "html")
    return _assemble(headers, text, html, [])


def _refuse_misplaced_text(
    post: Mapping[str, Any], known_keys: Sequence[str], text_key: str, html_key: str
) -> None:
    """Refuse a post with no text and with unknown keys, since its text is probably under one of those."""
    unknown = [one_line(key, 50) for key in post if key not in known_keys]
    if unknown and not _string(post, text_key).strip() and not _string(post, html_key).strip():
        raise BadPayload(
            f"Put the mail's words under {text_key} or {html_key}. "
            f"These keys are not read: {', '.join(unknown[:20])}.",
            text_key,
        )


def from_postmark(data: Any) -> bytes:
    """Return the mail in Postmark's JSON: `RawEmail` if it is intact, or else one built from the fields."""
    post = _object(data)
    if given := _string(post, "RawEmail"):
        raw, lossless = _restore_charsets(given)
        if lossless or not (post.get("TextBody") or post.get("HtmlBody")):
            return _with_return_path(raw, _postmark_headers(post))
    if post.get("RecordType") not in (None, "Inbound"):
        raise BadPayload("This is a delivery event. Those go to the integration's events URL.", "RecordType")
    if not any(name in post for name in ("From", "FromFull", "Subject", "TextBody", "HtmlBody")):
        raise BadPayload("This is not Postmark's inbound JSON: it has no From, Subject or body.")
    # Postmark itself always sends these three. A key that it adds one day must not get empty mail refused.
    if not all(key in post for key in ("MessageID", "TextBody", "HtmlBody")):
        _refuse_misplaced_text(post, _POSTMARK_KEYS, "TextBody", "HtmlBody")
    headers = [
        *(
            (name, _postmark_addresses(post.get(f"{name}Full")) or _string(post, name))
            for name in ("From", "To", "Cc")
        ),
        ("Reply-To", _string(post, "ReplyTo")),
        *((name, _string(post, name)) for name in ("Subject", "Date")),
    ]
    others = _postmark_headers(post)
    files = [
        File(
            _string(file, "Name"),
            _string(file, "ContentType"),
            _string(file, "ContentID"),
            transfer.from_base64(
                (_string(file, "Content") or _string(file, "Data")).encode(errors="replace")
            ),
        )
        for file in _objects(post, "Attachments")
    ]
    return _assemble(_merge(headers, others), _string(post, "TextBody"), _string(post, "HtmlBody"), files)


def _postmark_headers(post: Mapping[str, Any]) -> Headers:
    found = []
    for header in _objects(post, "Headers"):
        name, value = _string(header, "Name"), _string(header, "Value")
        if name.lower() == "return-path":
            name, value = "Return-Path", one_line(value) or "<>"
        found.append((name, value))
    return found


def _with_return_path(raw: bytes, given: Headers) -> bytes:
    """Add Return-Path, which Postmark leaves out of `RawEmail`. An empty one marks many bounces."""
    return_path = next((value for name, value in given if name == "Return-Path"), "")
    mail = parts.read_headers(raw)
    if not return_path or not mail.fields or mail.header("return-path") == return_path:
        return raw
    line_end = "\r\n" if b"\n" in raw else "\r"
    return f"Return-Path: {return_path}{line_end}".encode() + raw.removeprefix(codecs.BOM_UTF8).lstrip(
        b"\r\n"
    )


def _restore_charsets(given: str) -> tuple[bytes, bool]:
    """Return the mail's original bytes, and whether they could be restored without loss.

    JSON holds characters and not bytes, so each 8-bit part is encoded again in the charset that it
    declares.
    """
    raw = given.encode(errors="replace")
    if given.isascii():
        return raw, True
    try:
        root = parts.read_parts(raw)
    except parts.TooComplex:
        return raw, True
    pieces, done, lossless = [], 0, "\ufffd" not in given
    for part in root.walk():
        # The parts inside a signed wrapper are not ranges of `raw`, so they cannot be replaced.
        if part.type.endswith("pkcs7-mime"):
            break
        body = b"" if part.children else part.body
        if not body.isascii() and (codec := charsets.codec(part.charset(body))) != "utf_8":
            try:
                pieces += [raw[done : part.span.start], body.decode().encode(codec)]
                done = part.span.stop
            except UnicodeError:
                lossless = False
    return b"".join([*pieces, raw[done:]]), lossless


def from_resend(post: Mapping[str, Any], files: Sequence[File]) -> bytes:
    """Build a mail from the fields and files that Resend's API gives, for when it has no raw mail."""
    given = post.get("headers")
    original = [
        (name, value)
        for name, values in (given.items() if isinstance(given, dict) else ())
        for value in (values if isinstance(values, list) else [values])
        if isinstance(value, str)
    ]
    # The original headers come first here, because the fields drop the sender's name.
    fields = [
        *((name.replace("_", "-"), _address_list(post, name)) for name in ("from", "to", "cc", "reply_to")),
        ("Subject", _string(post, "subject")),
        ("Message-ID", _string(post, "message_id")),
        ("Date", _string(post, "created_at")),
    ]
    return _assemble(_merge(original, fields), _string(post, "text"), _string(post, "html"), files)


def _object(data: Any) -> Mapping[str, Any]:
    if not isinstance(data, dict):
        raise BadPayload("The post must be a JSON object.")
    return data


def _objects(post: Mapping[str, Any], name: str) -> list[Mapping[str, Any]]:
    found = post.get(name) or []
    if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
        raise BadPayload("This must be a list of objects.", name)
    return found


def _string(post: Mapping[str, Any], name: str) -> str:
    if not isinstance(found := post.get(name), str | None):
        raise BadPayload("This must be a string.", name)
    return found or ""


def _address_list(post: Mapping[str, Any], name: str) -> str:
    found = post.get(name)
    if isinstance(found, list) and all(isinstance(one, str) for one in found):
        return ", ".join(found)
    return _string(post, name)


def _postmark_addresses(given: Any) -> str:
    """Format Postmark's {Email, Name} object, or a list of them, as a header value."""
    people = [one for one in (given if isinstance(given, list) else [given]) if isinstance(one, dict)]
    pairs = [(_string(one, "Name"), _string(one, "Email")) for one in people]
    return ", ".join(f'"{escape(name)}" <{address}>' for name, address in pairs if address)


def _merge(first: Headers, others: Headers) -> Headers:
    """Return `first`, followed by those of `others` for which `first` has no value."""
    have = {name.lower() for name, value in first if value}
    return [*first, *((name, value) for name, value in others if name.lower() not in have)]


def _mime_part(content: bytes, *headers: str) -> bytes:
    lines = "".join(f"{line}\r\n" for line in (*headers, "Content-Transfer-Encoding: base64", ""))
    return lines.encode() + base64.encodebytes(content).replace(b"\n", b"\r\n")


def _multipart(kind: str, children: Iterable[bytes]) -> bytes:
    # Base64 holds no hyphen, so a fixed boundary is safe, and the same post always gives the same bytes.
    delimiter = f"\r\n--mailward-{kind}".encode()
    headers = f'Content-Type: multipart/{kind}; boundary="mailward-{kind}"\r\n'.encode()
    return b"".join(
        [headers, *(piece for c in children for piece in (delimiter, b"\r\n", c)), delimiter, b"--\r\n"]
    )


def _attachment_part(file: File) -> bytes:
    kind = one_line(file.content_type, 200) or "application/octet-stream"
    cid = one_line(file.content_id, 200).removeprefix("cid:").strip("<>")
    name = quote(one_line(file.filename, 1000), safe="")
    return _mime_part(
        file.content,
        f"Content-Type: {'application/octet-stream' if kind.lower().startswith('multipart/') else kind}",
        "Content-Disposition: attachment" + (f"; filename*=utf-8''{name}" if name else ""),
        *([f"Content-ID: <{cid}>"] if cid else []),
    )


def _assemble(headers: Headers, text: str, html: str, files: Sequence[File]) -> bytes:
    """Build a MIME mail. Given headers that are malformed or describe the MIME structure are dropped."""
    versions = [
        _mime_part(content.encode(errors="replace"), f"Content-Type: text/{kind}; charset=utf-8")
        for kind, content in (("plain", text), ("html", html))
        if content or (kind == "plain" and not html)
    ]
    body = _multipart("alternative", versions) if len(versions) > 1 else versions[0]
    if files:
        body = _multipart("mixed", [body, *map(_attachment_part, files)])
    lines = [
        f"{name}: {one_line(value, _MAX_HEADER_LENGTH)}\r\n"
        for name, value in headers[:1000]
        if value and re.fullmatch(r"(?i)(?!content-|mime-version)[!-9;-~]{1,200}", name)
    ]
    return "".join([*lines, "MIME-Version: 1.0\r\n"]).encode() + body
