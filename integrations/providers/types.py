"""What goes to a provider and what comes back, the same for all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from integrations.lib.errors import UserFacingError


@dataclass(frozen=True)
class Account:
    api_key: str = field(repr=False)
    api_url: str = ""
    signing_secret: str = field(default="", repr=False)


@dataclass(frozen=True)
class File:
    filename: str
    content_type: str
    content_id: str
    content: bytes = field(repr=False)


@dataclass(frozen=True, repr=False)
class OutgoingEmail:
    id: str
    from_address: str
    to: str
    subject: str
    text: str
    html: str = ""
    cc: Sequence[str] = ()
    bcc: Sequence[str] = ()
    reply_to: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[File] = ()


@dataclass(frozen=True)
class RateLimit:
    """What an answer's headers say about the account's current rate-limit window."""

    limit: int
    remaining: int
    reset_seconds: float


@dataclass(frozen=True)
class Accepted:
    provider_id: str
    # Recipients that the provider dropped, each with its reason.
    rejected: Mapping[str, str] = field(default_factory=dict)
    rate_limit: RateLimit | None = None


@dataclass(frozen=True)
class Refused:
    """For good."""

    reason: str


@dataclass(frozen=True)
class Deferred:
    """It was surely not taken."""

    reason: str
    retry_after: float | None = None
    # Too many requests in a short time. The account pauses, and it is not a failed attempt of this mail.
    throttled: bool = False
    # The day's or month's mail is used up. The account pauses, and the mail backs off as usual.
    out_of_quota: bool = False
    rate_limit: RateLimit | None = None


@dataclass(frozen=True)
class Uncertain:
    """It may have been taken. `final` says that not even an idempotent retry can help."""

    reason: str
    retry_after: float | None = None
    final: bool = False


Outcome = Accepted | Refused | Deferred | Uncertain


@dataclass(frozen=True)
class Event:
    # What the repeats of an event have in common.
    key: str
    outbound_id: str
    provider_id: str
    # sent, delivered, bounced, complained, failed or deferred.
    type: str
    # Empty means all of them.
    recipient: str = ""
    at: datetime | None = None
    detail: str = ""
    suppress: bool = False
    # The Message-ID that the provider really gave the mail.
    message_id: str = ""


class OverLimit(UserFacingError):
    """`limit` is set for a size in bytes."""

    def __init__(self, sentence: str, field: str, limit: int | None = None) -> None:
        super().__init__(sentence)
        self.field, self.limit = field, limit


class ProviderError(UserFacingError):
    pass


class BadSignature(Exception):
    pass


class Malformed(UserFacingError):
    pass
