"""The headers of an outgoing mail: which ones a caller may set, and which ones Mailward adds."""

import re
from collections.abc import Iterable, Mapping

from email_tools.models import OutboundMessage
from integrations.lib.errors import Refusal

MAX_HEADERS = 50
MAX_VALUE = 4000
_MAX_REFERENCES_LENGTH = 900

# Headers that could add a recipient, change the sender or structure, or give the provider instructions.
RESERVED = re.compile(
    r"to|from|cc|bcc|reply-to|subject|date|message-id|content-type|content-transfer-encoding|mime-version"
    r"|sender|return-path|disposition-notification-to|return-receipt-to|errors-to|mail-followup-to"
    r"|mail-reply-to|x-smtpapi|(resent|x-mailward|x-agentheya|x-pm|x-mailgun|x-ses)-.*",
    re.IGNORECASE,
)
# These can name further recipients to SparkPost's and Mandrill's SMTP servers, or ask for a read receipt.
# They have honest uses too, so only an agent with the guard on may not set them.
_RESERVED_WHEN_GUARDED = {"x-msys-api", "x-mc-bccaddress", "x-confirm-reading-to", "read-receipt-to"}
# RFC 5322: printable ASCII without the colon.
NAME = re.compile(r"[!-9;-~]{1,76}")


def refuse_reserved(names: Iterable[str], *, guarded: bool) -> None:
    more = _RESERVED_WHEN_GUARDED if guarded else set()
    if rejected := [name for name in names if RESERVED.fullmatch(name) or name.lower() in more]:
        raise Refusal(
            "reserved_headers",
            f"These headers cannot be set: {', '.join(rejected)}.",
            hint="Remove them. Recipients, subject and reply_to have arguments of their own; From is fixed.",
            rejected_headers=rejected,
        )


def answered_ids(headers: Mapping[str, str]) -> list[str]:
    """Return the Message-IDs in the caller's In-Reply-To and References, the direct parent first."""
    given = {name.lower(): value for name, value in headers.items()}
    in_reply_to, references = (
        re.findall(r"[^<>\s]+", given.get(name, "")) for name in ("in-reply-to", "references")
    )
    return [*in_reply_to, *reversed(references)][:50]


def for_sending(message: OutboundMessage) -> dict[str, str]:
    """Return Mailward's headers together with the caller's. Where both set one, the caller's wins."""
    # References ends with our own Message-ID. A provider may replace the Message-ID header, but a reply
    # copies References, so we can still match it to this mail.
    references = [*message.references, message.internet_message_id]
    while len(references) > 3 and len(" ".join(references)) > _MAX_REFERENCES_LENGTH:
        del references[1]  # RFC 5537: keep the first and the latest.
    ours = {
        "Message-ID": message.internet_message_id,
        "Auto-Submitted": "auto-replied" if message.is_reply else "auto-generated",
        "References": " ".join(references),
    }
    if message.is_folder_draft:  # A person sends it, and some mail programs would keep the header.
        del ours["Auto-Submitted"]
    if message.references:
        ours["In-Reply-To"] = message.references[-1]
    given = {name.lower() for name in message.headers}
    return {**{name: value for name, value in ours.items() if name.lower() not in given}, **message.headers}
