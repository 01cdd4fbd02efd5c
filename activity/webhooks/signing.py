"""Signatures of our posts, as Standard Webhooks."""

import re

from django.core.exceptions import ValidationError
from django.utils import timezone
from standardwebhooks import Webhook


def validate_secret(secret: str) -> None:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    if not re.fullmatch(r"[A-Za-z0-9+/]{22,}", encoded) or len(encoded) % 4 == 1:
        raise ValidationError("It must be whsec_ and then 16 or more random bytes in base64.")


def signed_headers(secret: str, webhook_id: str, body: str) -> dict[str, str]:
    now = timezone.now()
    return {
        "Content-Type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(webhook_id, now, body),
    }
