"""Signs outgoing webhooks as the Standard Webhooks specification describes."""

from django.utils import timezone
from standardwebhooks import Webhook


def signed_headers(secret: str, webhook_id: str, body: str) -> dict[str, str]:
    now = timezone.now()
    return {
        "Content-Type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(webhook_id, now, body),
    }
