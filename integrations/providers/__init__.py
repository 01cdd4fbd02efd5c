"""Mail providers. A new one is a file here, a line below, and a choice of Integration.Provider."""

from integrations.providers.base import Provider
from integrations.providers.postmark import Postmark
from integrations.providers.resend import Resend
from integrations.providers.sandbox import Sandbox
from integrations.providers.types import (
    Accepted,
    Account,
    BadSignature,
    Deferred,
    Event,
    File,
    Malformed,
    Outcome,
    OutgoingEmail,
    OverLimit,
    ProviderError,
    Refused,
    Uncertain,
)

PROVIDERS: dict[str, Provider] = {"postmark": Postmark(), "resend": Resend(), "sandbox": Sandbox()}

__all__ = [
    "PROVIDERS",
    "Accepted",
    "Account",
    "BadSignature",
    "Deferred",
    "Event",
    "File",
    "Malformed",
    "Outcome",
    "OutgoingEmail",
    "OverLimit",
    "Provider",
    "ProviderError",
    "Refused",
    "Uncertain",
]
