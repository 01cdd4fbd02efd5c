"""A raw mail, read into what we store and show. No input makes this raise."""

import hashlib
import logging
import mimetypes
from dataclasses import dataclass, field, replace
from datetime import datetime

from inboxes.mime import addresses, body, classify, dates, headers, parts, verification
from inboxes.mime.replies import quotes
from integrations.lib.text import storable

logger = logging.getLogger("mailward.mime")

MAX_SUBJECT_LENGTH = 2000
_ATTACHED_MAIL = ("message/rfc822", "message/global")
_SLICE = 1 << 20


@dataclass(frozen=True)
class Attachment:
    # The part's number within the mail.
    part: int
    filename: str
    content_type: str
    size: int


@dataclass(frozen=True)
class ParsedMail:
    # What two copies of a mail have in common. It is stored, so its recipe must stay.
    identity: str
    # Set only for mail with a Message-ID and no readable Date: its identity in release 0.1.
    legacy_identity: str = ""
    message_id: str = ""
    in_reply_to: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    from_address: str = ""
    from_name: str = ""
    reply_to: str = ""
    to: list[str] = field(default_factory=list)
    cc: list[str] = field(default_factory=list)
    subject: str = ""
    date: datetime | None = None
    automated: bool = False
    sender_verified: bool = False
    text: str = ""
    new_text: str = ""
    truncated: bool = False
    attachments: list[Attachment] = field(default_factory=list)
    problem: str = ""


def parse(raw: bytes, *, trusted_authserv_id: str = "") -> ParsedMail:
    try:
        root = parts.tree(raw)
        return _with_body(_from_headers(root, trusted_authserv_id), root)
    except parts.TooComplex as error:
        problem = f"This mail has {error}, so only its headers were read. The raw mail is kept."
    except Exception:
        logger.exception("Could not parse a mail")
        problem = "This mail could not be parsed, so only its headers were read. The raw mail is kept."
    return parse_headers(raw, problem=problem, trusted_authserv_id=trusted_authserv_id)


def parse_headers(raw: bytes, *, problem: str = "", trusted_authserv_id: str = "") -> ParsedMail:
    try:
        return replace(_from_headers(parts.top(raw), trusted_authserv_id), problem=problem)
    except Exception:
        logger.exception("Could not parse a mail's headers")
        return ParsedMail(
            hashlib.sha256(raw).hexdigest(), problem=problem or "This mail could not be parsed."
        )


def html_body(raw: bytes) -> tuple[str, dict[str, tuple[str, bytes]]]:
    """The sender's own HTML, not sanitised, and by Content-ID the type and bytes of its pictures."""
    try:
        layout = body.layout(parts.tree(raw))
    except parts.TooComplex:
        return "", {}
    inline = [part for part in layout.files if part.header("content-id")]
    images = {part.header("content-id").strip("<>"): (part.type, part.content) for part in inline}
    return storable("".join(part.text for part in layout.html)), images


def _from_headers(root: parts.Part, trusted_authserv_id: str) -> ParsedMail:
    senders = addresses.parse(root.header("from"))
    name, address = next((one for one in senders if one.address), senders[0] if senders else ("", ""))
    subject = headers.text(root.header("subject"), MAX_SUBJECT_LENGTH)
    message_id, date = headers.own_id(root.header("message-id")), dates.parse(root.header("date"))
    to, cc, reply_to = (_address_list(root, header) for header in ("to", "cc", "reply-to"))
    undated = bool(message_id) and date is None
    named = [message_id, address, date.isoformat() if date else root.header("date")]
    identity = hashlib.sha256("\n".join(named).encode())
    if not message_id or undated:
        # Without the headers that servers add on the way, and whatever the line ends.
        shown = [subject, *to.addresses, "", *cc.addresses, "", *reply_to.addresses, ""]
        identity.update("\n".join(shown).encode())
        identity.update(root.body.replace(b"\r\n", b"\n").rstrip())
    return ParsedMail(
        identity=identity.hexdigest(),
        legacy_identity=legacy_identity(message_id, address, root.header("date")) if undated else "",
        message_id=message_id,
        in_reply_to=headers.message_ids(root.header("in-reply-to")),
        references=headers.message_ids(root.header("references")),
        from_address=address,
        from_name=name,
        reply_to=next(iter(reply_to.addresses), ""),
        to=to.addresses,
        cc=cc.addresses,
        subject=subject,
        date=date or dates.parse(root.header("received").rpartition(";")[2]),
        automated=classify.automated(root, address or name, subject),
        sender_verified=verification.dmarc_passed(root, trusted_authserv_id),
        problem=_header_problem(root, to, cc),
    )


def legacy_identity(message_id: str, from_address: str, date: str) -> str:
    """Release 0.1's identity for any mail with a Message-ID. Undated mails can share it."""
    return hashlib.sha256(f"{message_id}\n{from_address}\n{date}".encode()).hexdigest()


def _address_list(root: parts.Part, name: str) -> addresses.AddressList:
    if name not in root.fields:
        return addresses.AddressList([])
    return addresses.read(", ".join(root.fields[name]))


def _header_problem(root: parts.Part, to: addresses.AddressList, cc: addresses.AddressList) -> str:
    """Says what was left out of the headers, if anything."""
    if not root.fields:
        return "This is not a mail: it has no headers. It is kept as it came."
    problems = [
        f"Its {name} header is too long, so not all recipients are listed "
        f"(at most {addresses.MAX_MAILBOXES})."
        for name, recipients in (("To", to), ("Cc", cc))
        if recipients.cut
    ]
    subject = root.header("subject")
    if len(subject) > MAX_SUBJECT_LENGTH and len(headers.text(subject, len(subject))) > MAX_SUBJECT_LENGTH:
        problems.append(f"Its subject was cut at {MAX_SUBJECT_LENGTH:,} characters.")
    if root.headers_cut:
        problems.append("It has too many headers, so the last ones were not read.")
    return " ".join([*problems, "The raw mail is kept."]) if problems else ""


def _with_body(mail: ParsedMail, root: parts.Part) -> ParsedMail:
    layout = body.layout(root)
    whole = layout.text()
    # In slices, or a text full of control characters would take ten times its size.
    text = "".join([storable(whole[at : at + _SLICE]) for at in range(0, len(whole), _SLICE)])
    new, truncated = quotes.new_text(text, mail.subject, answers=bool(mail.in_reply_to or mail.references))
    files = [_attachment(part) for part in layout.files]
    return replace(mail, text=text, new_text=new, truncated=truncated, attachments=files)


def _attachment(part: parts.Part) -> Attachment:
    content, content_type, name = part.content, part.type, part.filename
    if not name and content_type in _ATTACHED_MAIL:
        subject = headers.text(parts.Part(content, 0, len(content)).header("subject"), 100)
        name = f"{subject.replace('/', '-').replace(chr(92), '-') or 'attached mail'}.eml"
    elif not name:
        stem = "invitation" if content_type == "text/calendar" else f"attachment-{part.number}"
        name = stem + {"text/calendar": ".ics"}.get(
            content_type, mimetypes.guess_extension(content_type) or ""
        )
    elif content_type == "application/octet-stream" or "content-type" not in part.fields:
        guessed, compression = mimetypes.guess_type(f"/{name}")
        content_type = guessed if guessed and not compression else content_type
    return Attachment(part.number, name, content_type, len(content))
