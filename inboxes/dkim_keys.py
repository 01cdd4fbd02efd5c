"""Looks up DKIM public keys in DNS, within a time limit."""

import logging
import time

logger = logging.getLogger("mailward.dkim")

LOOKUP_SECONDS = 4.0
BATCH_SECONDS = 20.0
# Enough for an 8192-bit RSA key. A far larger key would take minutes to compute with.
_MAX_RECORD_BYTES = 2000


class DkimKeys:
    """Caches the keys for one batch of mail. All its lookups together may take `BATCH_SECONDS`."""

    def __init__(self) -> None:
        self._records: dict[str, bytes | None] = {}
        self._seconds_left = BATCH_SECONDS

    def find(self, name: str) -> bytes | None:
        """The TXT record of that name, or None if there is none or DNS failed."""
        if name not in self._records:
            started = time.monotonic()
            self._records[name] = _look_up(name, min(LOOKUP_SECONDS, self._seconds_left))
            self._seconds_left -= time.monotonic() - started
        return self._records[name]


def _look_up(name: str, seconds: float) -> bytes | None:
    # Imported here because it is slow to load, and most installations never check DKIM.
    import dns.exception
    import dns.resolver

    try:
        # With no time left, this raises a timeout before it sends anything.
        answer = dns.resolver.resolve(name, "TXT", lifetime=seconds, search=False)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return None
    except (dns.exception.DNSException, OSError) as error:
        logger.warning("Could not look up the DKIM key %r: %s", name[:300], type(error).__name__)
        return None
    records = [b"".join(record.strings) for record in answer]
    return next((record for record in records if b"p=" in record and len(record) <= _MAX_RECORD_BYTES), None)
