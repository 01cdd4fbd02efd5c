"""Keeps out the mail that a person sent or got before they were erased.

`Pruned` knows the mail that was stored. A mailbox may hold more: mail older than the backfill, mail in
another folder, and the copies in Sent of what agents wrote.
"""

import hashlib
from collections.abc import Mapping
from datetime import datetime

from inboxes.mime import addresses as address_headers
from inboxes.mime import parts
from inboxes.models import ErasedAddress
from integrations.lib import addresses

_HEADERS = ("from", "reply-to", "to", "cc", "bcc")
_DIGESTS_PER_QUERY = 500


def normalised(address: str) -> str:
    return addresses.comparable(address).lower()


def addresses_in(raw: bytes) -> set[str]:
    """Return the addresses in a mail's From, Reply-To, To, Cc and Bcc. `raw` may be only its beginning."""
    fields = parts.read_headers(raw).fields
    values = [value for name in _HEADERS for value in fields.get(name, [])]
    return {normalised(address) for value in values for address in address_headers.read(value).addresses}


def remember(address: str, erased_at: datetime) -> None:
    ErasedAddress.objects.update_or_create(digest=_digest(address), defaults={"erased_at": erased_at})


def from_before_erasure(mails: Mapping[str, tuple[bytes, datetime]]) -> set[str]:
    """Return the identities of the mails to leave out. `mails` gives each one's bytes and time."""
    if not mails or not ErasedAddress.objects.exists():
        return set()
    named = {identity: [*map(_digest, addresses_in(raw))] for identity, (raw, _) in mails.items()}
    digests = list({digest for its_digests in named.values() for digest in its_digests})
    erased_at: dict[str, datetime] = {}
    for start in range(0, len(digests), _DIGESTS_PER_QUERY):
        rows = ErasedAddress.objects.filter(digest__in=digests[start : start + _DIGESTS_PER_QUERY])
        erased_at.update(rows.values_list("digest", "erased_at"))
    return {
        identity
        for identity, (_, time) in mails.items()
        if any(time < erased_at[digest] for digest in named[identity] if digest in erased_at)
    }


def _digest(address: str) -> str:
    """The result is stored, so it must not change."""
    return hashlib.sha256(f"erased {address}".encode(errors="replace")).hexdigest()
