"""Parses a raw mail into the fields that Mailward stores and shows."""

import hashlib
import logging
import mimetypes
from dataclasses import dataclass, field, replace
from datetime import datetime

from inboxes.mime import (
    addresses,
    alternatives,
    body,
    classify,
    dates,
    headers,
    invitations,
    parts,
    replies,
    verification,
)
from inboxes.mime.replies.quotes import MAX_CHARACTERS as MAX_NEW_TEXT
from integrations.lib.text import storable

logger = logging.getLogger("mailward.mime")

MAX_SUBJECT_LENGTH = 2000
_ATTACHED_MAIL_TYPES = ("message/rfc822", "message/global")
_CHUNK_SIZE = 1 << 20


@dataclass(frozen=True)
class Attachment:
    """Describes an attachment. Its bytes stay in the raw mail, and are extracted on request."""

    # The part's number within the mail.
    part: int
    filename: str
    content_type: str
    size: int


@dataclass(frozen=True)
class ParsedMail:
    """Everything that the parser reads from one mail."""

    # A hash that is equal for two copies of a mail, and so detects duplicates. It is stored, so the way it
    # is computed must not change.
    identity: str
    # Set only for mail with a Message-ID and no readable Date: its identity in release 0.1.
    legacy_identity: str = ""
    message_id: str = ""
    in_reply_to: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    from_address: str = ""
    from_name: str = ""
    reply_to: str = ""
    more_reply_to: list[str] = field(default_factory=list)
    to: list[str] = field(default_factory=list)
    cc: list[str] = field(default_factory=list)
    subject: str = ""
    date: datetime | None = None
    # True for a bounce, an auto-reply or list mail.
    automated: bool = False
    # True if a mailing list's headers are the only reason for `automated`, so a person may have written it.
    only_list_headers: bool = False
    # True if the inbox's trusted mail host reports that DMARC passed for the From address.
    sender_verified: bool = False
    text: str = ""
    # `text` without quoted history. `truncated` says whether it was cut to its length limit.
    new_text: str = ""
    truncated: bool = False
    attachments: list[Attachment] = field(default_factory=list)
    # Tells the reader what could not be read. Empty if the whole mail was.
    problem: str = ""


def parse(raw: bytes, *, trusted_authserv_id: str = "") -> ParsedMail:
    """Parse a whole mail. This never raises: if the body cannot be read, `problem` says so.

    `trusted_authserv_id` names the mail host whose DMARC verdict is believed (see `verification`).
    """
    try:
        root = parts.read_parts(raw)
        return _with_body(_from_headers(root, trusted_authserv_id), root)
    except parts.TooComplex as error:
        problem = f"This mail has {error}, so only its headers were read. The raw mail is kept."
    except Exception:
        logger.exception("Could not parse a mail")
        problem = "This mail could not be parsed, so only its headers were read. The raw mail is kept."
    return parse_headers(raw, problem=problem, trusted_authserv_id=trusted_authserv_id)


def parse_headers(raw: bytes, *, problem: str = "", trusted_authserv_id: str = "") -> ParsedMail:
    """Parse only the headers. This never raises. `problem` is the caller's reason for skipping the body."""
    try:
        return replace(_from_headers(parts.read_headers(raw), trusted_authserv_id), problem=problem)
    except Exception:
        logger.exception("Could not parse a mail's headers")
        return ParsedMail(
            hashlib.sha256(raw).hexdigest(), problem=problem or "This mail could not be parsed."
        )


def html_body(raw: bytes) -> tuple[str, dict[str, tuple[str, bytes]]]:
    """Return the sender's HTML, not sanitised, and the type and bytes of each file that it can refer to.

    A file's key is its Content-ID and also, for mail programs that refer to those, its location or its name.
    """
    try:
        mail_body = body.select_body(parts.read_parts(raw))
    except parts.TooComplex:
        return "", {}
    by_id: dict[str, tuple[str, bytes]] = {}
    by_name: dict[str, tuple[str, bytes]] = {}
    html = storable("".join(part.text for part in mail_body.html))
    for part in mail_body.attachments if html else ():
        # A comment may stand beside the id in its brackets.
        content_id = part.header("content-id").split("<", 1)[-1].partition(">")[0].strip()
        location = part.header("content-location").strip()
        if content_id or location or part.type.startswith("image/"):
            file = (part.type, part.content)
            by_id.setdefault(content_id, file)
            by_name.setdefault(location or part.filename, file)
    return html, {name: file for name, file in (by_name | by_id).items() if name}


def reply_addresses(raw: bytes) -> list[str]:
    """Return all addresses in Reply-To. `ParsedMail.reply_to` is the first of them."""
    return _address_list(parts.read_headers(raw), "reply-to").addresses


def _from_headers(root: parts.Part, trusted_authserv_id: str) -> ParsedMail:
    name, address = _sender(addresses.read(root.header("from")))
    if "\ufffd" in name:
        name = _sender(addresses.read(root.readable_header("from"), headers.text)).name or name
    subject = headers.text(root.readable_header("subject"), MAX_SUBJECT_LENGTH)
    message_id = headers.own_id(root.header("message-id"))
    date = dates.parse(root.header("date"))
    to, cc, reply_to = (_address_list(root, header) for header in ("to", "cc", "reply-to"))
    origin = classify.origin(root, address or name, subject)
    undated = bool(message_id) and date is None
    key_headers = [message_id, address, date.isoformat() if date else root.header("date")]
    identity = hashlib.sha256("\n".join(key_headers).encode())
    if not message_id or undated:
        # Without both an id and a date, only the content tells mails apart. Leave out what differs between
        # copies: the headers that servers add on the way, and the style of line ends.
        labelled_subject = headers.text_as_labelled(root.header("subject"), MAX_SUBJECT_LENGTH)
        other_headers = [labelled_subject, *to.addresses, "", *cc.addresses, "", *reply_to.addresses, ""]
        identity.update("\n".join(other_headers).encode())
        identity.update(root.body.replace(b"\r\n", b"\n").rstrip())
    return ParsedMail(
        identity=identity.hexdigest(),
        legacy_identity=legacy_identity(message_id, address, root.header("date")) if undated else "",
        message_id=message_id,
        in_reply_to=headers.message_ids(root.header("in-reply-to")),
        references=headers.message_ids(root.header("references")),
        from_address=address,
        from_name=name,
        reply_to=reply_to.addresses[0] if reply_to.addresses else "",
        more_reply_to=reply_to.addresses[1:],
        to=to.addresses,
        cc=cc.addresses,
        subject=subject,
        # Without a readable Date, use the time at the end of the topmost Received header.
        date=date or dates.parse(root.header("received").rpartition(";")[2]),
        automated=origin is not classify.Origin.PERSON,
        only_list_headers=origin is classify.Origin.LIST,
        sender_verified=verification.dmarc_passed(root, trusted_authserv_id),
        problem=_header_problem(root, to, cc),
    )


def _sender(senders: addresses.AddressList) -> addresses.Mailbox:
    """Return the first sender that has an address, or else one that has only a name."""
    candidates = [sender for sender in senders.mailboxes if sender.address] or senders.mailboxes
    return candidates[0] if candidates else addresses.Mailbox("", "")


def legacy_identity(message_id: str, from_address: str, date: str) -> str:
    """Return the identity that release 0.1 gave a mail with a Message-ID.

    It ignores the content, so different mails with no readable date can share it.
    """
    return hashlib.sha256(f"{message_id}\n{from_address}\n{date}".encode()).hexdigest()


def _address_list(root: parts.Part, name: str) -> addresses.AddressList:
    """Read the addresses from all copies of a header, because some mailers repeat To or Cc."""
    if name not in root.fields:
        return addresses.AddressList([])
    return addresses.read(", ".join(root.fields[name]))


def _header_problem(root: parts.Part, to: addresses.AddressList, cc: addresses.AddressList) -> str:
    """Describe what was left out of the headers, or return an empty string if nothing was."""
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
    """Return the mail with its text, new text and attachments filled in."""
    mail_body = body.select_body(root)
    full_text = mail_body.text()
    # Clean the text in chunks. Done at once, one full of control characters takes ten times its size.
    starts = range(0, len(full_text), _CHUNK_SIZE)
    text = "".join([storable(full_text[start : start + _CHUNK_SIZE]) for start in starts])
    answers = bool(mail.in_reply_to or mail.references)
    new, truncated = replies.new_text(
        text, mail.subject, answers=answers, html=lambda: mail_body.html[0].text if mail_body.html else ""
    )
    if mail_body.link_sources and not truncated and new != text:
        # A link from the HTML version may have been added in or below the history, and be cut off with it.
        document = mail_body.link_sources[0]
        new_in_html, _ = replies.new_text(document.text, mail.subject, answers=answers)
        own_links = [link for link in document.links if not link.quoted and link.target in new_in_html]
        new = alternatives.restore_links(new, text, own_links)
        new, truncated = new[:MAX_NEW_TEXT], len(new) > MAX_NEW_TEXT
    if calendar := invitations.from_parts(mail_body.attachments):
        if not text:
            text = storable(calendar.events[0].description)
            new, truncated = replies.new_text(text)
        summary = invitations.describe(calendar)
        text = f"{text}\n\n{summary}".lstrip("\n")
        # A long note, such as the dial-in details of a video call, must not push the event out.
        if len(new) + len(summary) + 2 > MAX_NEW_TEXT:
            summary = summary[: MAX_NEW_TEXT // 2]
            new, truncated = new[: MAX_NEW_TEXT - len(summary) - 2], True
        new = f"{new}\n\n{summary}".lstrip("\n")
    files = [_attachment(part) for part in mail_body.attachments]
    return replace(mail, text=text, new_text=new, truncated=truncated, attachments=files)


def _attachment(part: parts.Part) -> Attachment:
    """Describe a part as an attachment, making up for a missing file name or a meaningless type."""
    content_type = part.type
    if part.filename and (content_type == "application/octet-stream" or "content-type" not in part.fields):
        # The slash keeps a name such as "data:..." from being read as a URL.
        guessed, compression = mimetypes.guess_type(f"/{part.filename}")
        if guessed and not compression:  # "notes.txt.gz" is not text.
            content_type = guessed
    return Attachment(part.number, part.filename or _default_name(part), content_type, part.size)


def _default_name(part: parts.Part) -> str:
    if part.type in _ATTACHED_MAIL_TYPES:
        content = part.content
        subject = headers.text(parts.Part(content, 0, len(content)).readable_header("subject"), 100)
        stem = subject.replace("/", "-").replace("\\", "-") or "attached mail"
        return f"{stem}.eml"
    if part.type == "text/calendar":
        return "invitation.ics"
    return f"attachment-{part.number}{mimetypes.guess_extension(part.type) or ''}"
