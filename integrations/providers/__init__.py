"""The services that send mail for Mailward.

To add one, write a module with a subclass of `Provider` (or of `HttpProvider`, for a JSON API), register it
in `PROVIDERS`, and add the same key to the choices in `Integration.Provider`. The provider `mailbox` is
added by `email_tools` at start-up, because it needs the inboxes.
"""

from typing import Any

from integrations.providers.base import Provider
from integrations.providers.postmark import Postmark
from integrations.providers.resend import Resend
from integrations.providers.sandbox import Sandbox
from integrations.providers.types import (
    Accepted,
    BadSignature,
    Deferred,
    Event,
    File,
    Malformed,
    MessageId,
    MessageIdUnavailable,
    NotKnownYet,
    Outcome,
    OutgoingEmail,
    OverLimit,
    ProviderError,
    Refused,
    Uncertain,
)

PROVIDERS: dict[str, Provider[Any]] = {
    "postmark": Postmark(),
    "resend": Resend(),
    "sandbox": Sandbox(),
}

__all__ = [
    "PROVIDERS",
    "Accepted",
    "BadSignature",
    "Deferred",
    "Event",
    "File",
    "Malformed",
    "MessageId",
    "MessageIdUnavailable",
    "NotKnownYet",
    "Outcome",
    "OutgoingEmail",
    "OverLimit",
    "Provider",
    "ProviderError",
    "Refused",
    "Uncertain",
]
