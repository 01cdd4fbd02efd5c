"""Checks whether a mail carries a valid DKIM signature (RFC 6376) of its From domain.

dkimpy does the cryptography. It accepts any signer and a partly signed body, so those checks are here.
"""

import logging
import re
from collections.abc import Callable

import dkim
from dkim.util import InvalidTagValueList, parse_tag_value

from inboxes.mime import parts, verification

logger = logging.getLogger("mailward.mime")

MAX_SIGNATURES = 3
_MAX_SIGNATURE_BYTES = 4000
# We read the first of each of these, while a signature covers the last. A second copy could replace it.
_SINGLE_HEADERS = (
    "to", "cc", "reply-to", "subject", "date", "message-id", "in-reply-to", "references",
    "content-type", "content-transfer-encoding",
)  # fmt: skip
_LONG_BLANK = re.compile(rb"[ \t]{32,}")


def signed_by_sender(raw: bytes, find_key: Callable[[str], bytes | None]) -> bool:
    """`find_key` returns the TXT record of a DNS name, or None. No input makes this raise."""
    try:
        return _signed_by_sender(raw, find_key)
    except dkim.DKIMException:
        return False
    except Exception:
        logger.exception("Could not check a mail's DKIM signature")
        return False


def _signed_by_sender(raw: bytes, find_key: Callable[[str], bytes | None]) -> bool:
    mail = parts.top(raw)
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
    candidates = [index for index, value in enumerate(signatures) if _would_prove(value, domain)]
    for index in candidates[:MAX_SIGNATURES]:
        try:
            if verifier.verify(index, dnsfunc=dnsfunc):
                return True
        except (dkim.DKIMException, ValueError, IndexError):  # It raises all three for malformed tags.
            continue
    return False


def _would_prove(signature: bytes, domain: str) -> bool:
    """Whether this signature, if valid, shows that the domain wrote the From header and the whole body."""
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
        and b"l" not in tags  # With a length, anyone can append text.
    )


def _too_costly(raw: bytes) -> bool:
    """dkimpy keeps an object for each line and word, and takes quadratic time over a run of blanks."""
    if raw.count(b"\n") > 1_000_000 or raw.count(b" ") + raw.count(b"\t") > 2_000_000:
        return True
    return sum(len(run) ** 2 for run in _LONG_BLANK.findall(raw)) > 100_000_000
