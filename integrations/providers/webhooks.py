"""Reads the JSON that providers post. Any field may be missing, or of another type."""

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
    """Svix signs as Standard Webhooks does, under other header names. With no secret nothing passes."""
    given = {name.lower().replace("svix-", "webhook-"): value for name, value in headers.items()}
    try:
        if not secret:
            raise BadSignature
        Webhook(secret).verify(body, given)
    except (json.JSONDecodeError, RecursionError):
        pass  # The signature held, and then the library tried to parse the body.
    except (WebhookVerificationError, ValueError, OverflowError):
        raise BadSignature from None
    return json_object(body)


def inner(parent: Mapping[str, Any], name: str) -> dict[str, Any]:
    found = parent.get(name)
    return found if isinstance(found, dict) else {}


def addresses(parent: Mapping[str, Any], *names: str) -> list[str]:
    """The bare addresses in the lists of those names."""
    listed = [one for name in names if isinstance(parent.get(name), list) for one in parent[name][:100]]
    return [address for one in listed if (address := parseaddr(one_line(one))[1].lower())]


def timestamp(text: object) -> datetime | None:
    """A time that is not in the future."""
    with suppress(TypeError, ValueError, OverflowError):
        found = datetime.fromisoformat(text)  # type: ignore[arg-type]
        return min(found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC), datetime.now(UTC))
    return None
