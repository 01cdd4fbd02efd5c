"""Calls a Mailward server's email tools, and verifies its webhooks."""

from .claims import Claim, ClaimRefused
from .client import AsyncMailward, Mailward, Result
from .management import AsyncManagement, Management, ManagementRefused
from .transport import Unreachable
from .webhooks import InvalidWebhook, verify_webhook

__all__ = [
    "AsyncMailward",
    "AsyncManagement",
    "Claim",
    "ClaimRefused",
    "InvalidWebhook",
    "Mailward",
    "Management",
    "ManagementRefused",
    "Result",
    "Unreachable",
    "verify_webhook",
]
