"""The values that the outbox and the providers exchange."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from integrations.lib.errors import UserFacingError


@dataclass(frozen=True)
class File:
    """An attachment. `content_id` is set for an inline file that the HTML body refers to."""

    filename: str
    content_type: str
    content_id: str
    content: bytes = field(repr=False)


@dataclass(frozen=True, repr=False)
class OutgoingEmail:
    """A mail that is ready for a provider. `id` is our id for it, and is the same on every attempt."""

    id: str
    from_address: str
    to: Sequence[str]
    subject: str
    text: str
    html: str = ""
    cc: Sequence[str] = ()
    bcc: Sequence[str] = ()
    reply_to: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[File] = ()
    # For the Date header, where Mailward writes the raw mail itself.
    date: datetime | None = None


@dataclass(frozen=True)
class RateLimit:
    """What a provider's response says about the account's current rate-limit window."""

    limit: int
    remaining: int
    reset_seconds: float


@dataclass(frozen=True)
class Accepted:
    """The provider has the mail, under its own id `provider_id`."""

    provider_id: str
    # Recipients that the provider dropped, each with its reason.
    rejected: Mapping[str, str] = field(default_factory=dict)
    rate_limit: RateLimit | None = None
    # Those of `rejected` that do not exist, and must get no more mail.
    suppress: Sequence[str] = ()


@dataclass(frozen=True)
class Refused:
    """The provider rejected this mail permanently, so a retry would not help."""

    reason: str
    # As in `Accepted`.
    rejected: Mapping[str, str] = field(default_factory=dict)
    suppress: Sequence[str] = ()


@dataclass(frozen=True)
class Deferred:
    """The provider certainly did not accept the mail, but may do so later. It is safe to retry."""

    reason: str
    retry_after: float | None = None
    # Too many requests in a short time. The account pauses, and it is not a failed attempt of this mail.
    throttled: bool = False
    # The daily or monthly quota is used up. The account pauses, and the mail backs off as usual.
    out_of_quota: bool = False
    rate_limit: RateLimit | None = None
    # A mailbox's login was refused. The account pauses too, since many failed logins could lock it.
    login_refused: bool = False


@dataclass(frozen=True)
class Uncertain:
    """The provider may or may not have accepted the mail, as after a timeout.

    `final` is true if not even a retry with the same idempotency key could find out.
    """

    reason: str
    retry_after: float | None = None
    final: bool = False
    # As in `Accepted`.
    rejected: Mapping[str, str] = field(default_factory=dict)
    suppress: Sequence[str] = ()


# Every attempt to send ends in one of these four.
Outcome = Accepted | Refused | Deferred | Uncertain


@dataclass(frozen=True)
class NotKnownYet:
    """A look-up found nothing. That proves nothing, since the provider's index may lag, so ask again."""


@dataclass(frozen=True)
class MessageId:
    """The Message-ID header that the provider gave a mail in place of ours."""

    value: str


@dataclass(frozen=True)
class MessageIdUnavailable:
    """The provider will never reveal the mail's Message-ID, so stop asking."""


@dataclass(frozen=True)
class Event:
    """A delivery event from a provider's webhook, translated into Mailward's terms."""

    # Identifies the event, so that a webhook that is delivered twice is applied once.
    key: str
    # Our id for the mail and the provider's. Either may be empty.
    outbound_id: str
    provider_id: str
    # sent, delivered, bounced, complained, failed or deferred.
    type: str
    # Empty if the event applies to every recipient.
    recipient: str = ""
    at: datetime | None = None
    detail: str = ""
    # True after a hard bounce or a complaint: the address must get no more mail.
    suppress: bool = False
    # The Message-ID that the provider really gave the mail.
    message_id: str = ""


class OverLimit(UserFacingError):
    """A mail exceeds a limit of the provider.

    `field` names the `send_email` argument at fault. `limit` is set, in bytes, if the mail is too large.
    """

    def __init__(self, sentence: str, field: str, limit: int | None = None) -> None:
        super().__init__(sentence)
        self.field, self.limit = field, limit


class ProviderError(UserFacingError):
    """A request to the provider, other than a send, failed."""


class BadSignature(Exception):
    """A webhook's signature is missing, wrong or too old."""


class Malformed(UserFacingError):
    """A webhook's body is not what the provider documents."""
