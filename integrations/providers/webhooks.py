"""Helpers for reading providers' JSON webhooks, in which any field may be missing or of the wrong type."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parseaddr
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

from integrations.lib.text import one_line
from integrations.providers.types import BadSignature, Malformed


def json_object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(body), dict):
            return found
    raise Malformed("The post is not a JSON object.")


def signed_by_svix(secret: str, headers: Mapping[str, str], body: bytes) -> dict[str, Any]:
    """Verify a webhook that Svix signed (Resend uses Svix), and return its JSON object.

    Svix follows Standard Webhooks, with other header names. Without a secret, every webhook is rejected.
    """
    given = {name.lower().replace("svix-", "webhook-"): value for name, value in headers.items()}
    try:
        if not secret:
            raise BadSignature
        Webhook(secret).verify(body, given)
    except (json.JSONDecodeError, RecursionError):
        pass  # The signature is valid: the library parses the body only after verifying it.
    except (WebhookVerificationError, ValueError, OverflowError):
        raise BadSignature from None
    return json_object(body)


def nested_object(parent: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return the JSON object under `name`, or an empty one if there is none."""
    found = parent.get(name)
    return found if isinstance(found, dict) else {}


def addresses(parent: Mapping[str, Any], *names: str) -> list[str]:
    """Return the lower-case addresses, without display names, from the lists under these keys."""
    entries = []
    for name in names:
        if isinstance(parent.get(name), list):
            entries += parent[name][:100]
    return [address for entry in entries if (address := parseaddr(one_line(entry))[1].lower())]


def timestamp(text: object) -> datetime | None:
    """Parse an ISO 8601 time. A time in the future becomes now, and an invalid one gives None."""
    with suppress(TypeError, ValueError, OverflowError):
        found = datetime.fromisoformat(text)  # type: ignore[arg-type]
        return min(found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC), datetime.now(UTC))
    return None
