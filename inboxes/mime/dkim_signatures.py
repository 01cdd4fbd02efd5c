"""Checks whether a mail carries a valid DKIM signature (RFC 6376) of its From domain.

dkimpy does the cryptography. It accepts any signer and a partly signed body, so those checks are here.
It is imported inside the functions because it is slow to load, and most installations never use it.
"""

import logging
import re
from collections.abc import Callable

from inboxes.mime import parts, verification

logger = logging.getLogger("mailward.mime")

MAX_SIGNATURES = 3
_MAX_SIGNATURE_BYTES = 4000
# We read the first copy of a header, but a signature covers the last. If one of these occurs twice, a
# forger may have added an unsigned copy above the signed one.
_SINGLE_HEADERS = (
    "to", "cc", "reply-to", "subject", "date", "message-id", "in-reply-to", "references",
    "content-type", "content-transfer-encoding",
)  # fmt: skip
_LONG_WHITESPACE = re.compile(rb"[ \t]{32,}")


def signed_by_sender(raw: bytes, find_key: Callable[[str], bytes | None]) -> bool:
    """Return whether the domain of the From address signed the mail. This never raises.

    `find_key` returns the TXT record of a DNS name, or None if there is none.
    """
    import dkim

    try:
        return _signed_by_sender(raw, find_key)
    except dkim.DKIMException:
        return False
    except Exception:
        logger.exception("Could not check a mail's DKIM signature")
        return False


def _signed_by_sender(raw: bytes, find_key: Callable[[str], bytes | None]) -> bool:
    import dkim

    mail = parts.read_headers(raw)
    sender = verification.only_sender(mail)
    if not sender or "dkim-signature" not in mail.fields or _too_costly(raw):
        return False
    if any(len(mail.fields.get(name, [])) > 1 for name in _SINGLE_HEADERS):
        return False

    def dnsfunc(name: bytes, timeout: float) -> bytes:
        record = find_key(name.decode("ascii", errors="replace"))
        if record is None:  # Given None, dkimpy would log an error, although the fault is not ours.
            raise dkim.DKIMException("No key was found.")
        return record

    verifier, domain = dkim.DKIM(raw), verification.domain_of(sender)
    signatures = [value for name, value in verifier.headers if name.lower() == b"dkim-signature"]
    candidates = [index for index, value in enumerate(signatures) if _covers_sender_and_body(value, domain)]
    for index in candidates[:MAX_SIGNATURES]:
        try:
            if verifier.verify(index, dnsfunc=dnsfunc):
                return True
        except (dkim.DKIMException, ValueError, IndexError):  # dkimpy raises these for malformed tags.
            continue
    return False


def _covers_sender_and_body(signature: bytes, domain: str) -> bool:
    """Whether this signature, if valid, shows that the domain wrote the From header and the whole body."""
    from dkim.util import InvalidTagValueList, parse_tag_value

    if len(signature) > _MAX_SIGNATURE_BYTES:
        return False
    try:
        tags = parse_tag_value(signature)
    except InvalidTagValueList:
        return False
    signed_headers = [name.strip() for name in tags.get(b"h", b"").lower().split(b":")]
    return (
        tags.get(b"d", b"").lower() == domain.encode()
        and tags.get(b"a") == b"rsa-sha256"  # RFC 8301 forbids SHA-1.
        and b"from" in signed_headers
        and b"l" not in tags  # With a body length (l=), anyone can append unsigned text.
    )


def _too_costly(raw: bytes) -> bool:
    """Return whether checking this mail would take too much memory or time.

    dkimpy keeps an object for each line and word, and takes quadratic time over a run of spaces or tabs.
    """
    if raw.count(b"\n") > 1_000_000 or raw.count(b" ") + raw.count(b"\t") > 2_000_000:
        return True
    return sum(len(run) ** 2 for run in _LONG_WHITESPACE.findall(raw)) > 100_000_000
