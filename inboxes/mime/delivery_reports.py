"""Reads a delivery status notification (RFC 3464), the standard form of a bounce."""

import re
from dataclasses import dataclass

from inboxes.mime import headers
from inboxes.mime.parts import Part, TooComplex, read_headers, read_parts
from integrations.lib.text import one_line

_STATUS_TYPES = ("message/delivery-status", "message/global-delivery-status")
_RETURNED_TYPES = ("message/rfc822", "text/rfc822-headers", "message/global", "message/global-headers")
_MAX_STATUS_BYTES = 1 << 18
_MAX_RECIPIENTS = 200


@dataclass(frozen=True)
class RecipientReport:
    """What became of the mail for one recipient."""

    # The address at which delivery ended, and the one that the sender gave if the report names it.
    # They differ if the mail was forwarded.
    final_recipient: str
    original_recipient: str
    # In lower case: failed, delayed, delivered, relayed or expanded.
    action: str
    # The enhanced status code, such as 5.1.1, or "".
    status: str
    diagnostic: str


@dataclass(frozen=True)
class DeliveryReport:
    # The Message-IDs that the report gives for the mail, the most reliable first.
    message_ids: list[str]
    recipients: list[RecipientReport]


def read_report(raw: bytes) -> DeliveryReport | None:
    """Return the report that this mail is, or None. A report that was only forwarded does not count."""
    if not read_headers(raw).type.startswith("multipart/"):
        return None
    try:
        mail = read_parts(raw)
    except TooComplex:
        return None
    # Gateways wrap a report to add a footer. `walk` does not enter attached mail.
    for report in mail.walk():
        statuses = [part for part in report.children if part.type in _STATUS_TYPES]
        if statuses and (report is mail or report.type == "multipart/report"):
            return DeliveryReport(_message_ids(mail, report), _recipients(statuses[0]))
    return None


def _message_ids(mail: Part, report: Part) -> list[str]:
    for part in report.children:
        if part.type in _RETURNED_TYPES:
            returned = read_headers(part.content)
            names = ("message-id", "x-microsoft-original-message-id")
            if found := [one for name in names if (one := headers.own_id(returned.header(name)))]:
                return found
    # A report need not return the mail. Most servers also write it as a reply.
    parent = headers.message_ids(mail.header("in-reply-to"))[:1]
    return parent or headers.message_ids(mail.header("references"))[-1:]


def _recipients(status: Part) -> list[RecipientReport]:
    content = status.content[:_MAX_STATUS_BYTES].replace(b"\r\n", b"\n")
    blocks = re.split(rb"\n[ \t]*\n", content, maxsplit=_MAX_RECIPIENTS)
    groups = [read_headers(block + b"\n\n") for block in blocks]
    return [_recipient(group) for group in groups if group.header("action")]


def _recipient(group: Part) -> RecipientReport:
    status = re.match(r"[245]\.\d{1,3}\.\d{1,3}\b", group.header("status"))
    return RecipientReport(
        final_recipient=_address(group.header("final-recipient")),
        original_recipient=_address(group.header("original-recipient")),
        action=re.split(r"[\s(]", group.header("action").lower(), maxsplit=1)[0],
        status=status[0] if status else "",
        diagnostic=one_line(_without_type(group.header("diagnostic-code")), 400),
    )


def _without_type(value: str) -> str:
    """Remove the `rfc822;` or `smtp;` before a value."""
    return re.sub(r"^[\w-]{1,40}\s{0,9};", "", value).strip()


def _address(value: str) -> str:
    return one_line(_without_type(value), 400).partition(" ")[0].strip("<>")
