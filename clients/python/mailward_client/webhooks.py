"""Verifies the webhooks that listeners and schedules send, which are signed as Standard Webhooks."""

import base64
import hmac
import json
import re
import time
from collections.abc import Iterable
from typing import Any, Protocol

SKEW_SECONDS = 300


class InvalidWebhook(ValueError):
    """The request is not a recent webhook signed by Mailward. Respond with status 401."""


class Headers(Protocol):
    def items(self) -> Iterable[tuple[str, Any]]: ...


def verify_webhook(secret: str, headers: Headers, body: bytes | str) -> dict[str, Any]:
    """Check a webhook's signature and timestamp, and return its event. Raises InvalidWebhook.

    `body` must be exactly as it was received.
    """
    key = _key(secret)
    given = {name.lower(): str(value) for name, value in headers.items()}
    webhook_id = given.get("webhook-id", "")
    timestamp = given.get("webhook-timestamp", "")
    signatures = given.get("webhook-signature", "")
    is_ascii = (webhook_id + signatures).isascii()
    if not (webhook_id and signatures and is_ascii and re.fullmatch(r"[0-9]{1,12}", timestamp)):
        raise InvalidWebhook("webhook-id, webhook-timestamp or webhook-signature is missing or malformed.")
    if abs(time.time() - int(timestamp)) > SKEW_SECONDS:
        raise InvalidWebhook("The timestamp is more than 5 minutes from this machine's clock.")
    content = body.encode(errors="surrogatepass") if isinstance(body, str) else body
    digest = hmac.digest(key, f"{webhook_id}.{timestamp}.".encode() + content, "sha256")
    expected = f"v1,{base64.b64encode(digest).decode()}"
    if not any(hmac.compare_digest(expected, signature) for signature in signatures.split()):
        raise InvalidWebhook("No signature matches.")
    try:
        event = json.loads(content)
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise InvalidWebhook("The body is not a JSON object.")
    return event


def _key(secret: str) -> bytes:
    encoded = secret.strip().removeprefix("whsec_").rstrip("=")
    # An unset variable must not become an empty key, with which anyone could sign.
    if not re.fullmatch(r"[A-Za-z0-9+/]{22,}", encoded) or len(encoded) % 4 == 1:
        raise ValueError("The secret must be whsec_ and then 16 or more bytes in base64.")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4))
