"""Calls a Mailward server's email tools, and verifies its webhooks."""

from .claims import Claim, ClaimRefused
from .client import AsyncMailward, Mailward, Result
from .transport import Unreachable
from .webhooks import InvalidWebhook, verify_webhook

__all__ = [
    "AsyncMailward",
    "Claim",
    "ClaimRefused",
    "InvalidWebhook",
    "Mailward",
    "Result",
    "Unreachable",
    "verify_webhook",
]
