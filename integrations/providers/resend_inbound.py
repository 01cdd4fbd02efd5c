"""Receives mail through Resend: parses the webhook that announces a mail, then fetches the mail."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from django.conf import settings

from integrations import network
from integrations.lib.text import one_line
from integrations.providers import webhooks
from integrations.providers.http import ApiAccount
from integrations.providers.resend import Resend
from integrations.providers.types import File, Malformed, ProviderError

_RESEND = Resend()


@dataclass(frozen=True, repr=False)
class Received:
    """A fetched mail: its raw bytes or, if Resend has none, its parsed `parts` and `files`."""

    raw: bytes = b""
    parts: Mapping[str, Any] = field(default_factory=dict)
    files: list[File] = field(default_factory=list)
    too_large: bool = False


class ReceivedEvent(NamedTuple):
    """Resend's webhook for an incoming mail. It does not contain the mail itself."""

    email_id: str
    recipients: list[str]
    # Those of the recipients that Resend received this copy for. Empty if the webhook does not say.
    envelope_to: list[str]


def parse_received(secret: str, headers: Mapping[str, str], body: bytes) -> ReceivedEvent | None:
    """Verify and parse an `email.received` webhook. Return None for any other event type."""
    payload = webhooks.signed_by_svix(secret, headers, body)
    if payload.get("type") != "email.received":
        return None
    data = webhooks.nested_object(payload, "data")
    if email_id := one_line(data.get("email_id"), 255):
        recipients = webhooks.addresses(data, "received_for", "to", "cc", "bcc")
        return ReceivedEvent(email_id, recipients, webhooks.addresses(data, "received_for"))
    raise Malformed("The webhook has no data.email_id.")


def fetch_received(account: ApiAccount, email_id: str, *, max_bytes: int) -> Received:
    """Download a received mail, before the worker's lease expires. Raise ProviderError if that fails."""
    deadline = time.monotonic() + settings.MAILWARD_LEASE_SECONDS * 0.75
    path = f"emails/receiving/{quote(email_id, safe='')}"
    parts = _get(account, path, max_bytes * 2)
    try:
        if url := webhooks.nested_object(parts, "raw").get("download_url"):
            return Received(raw=_download(account, url, max_bytes, deadline))
        files = []
        attachments = _attachments(account, path) if parts.get("attachments") else []
        for listed in attachments:
            content = _download(account, listed.get("download_url"), max_bytes, deadline)
            max_bytes -= len(content)
            files.append(
                File(
                    filename=one_line(listed.get("filename"), 255),
                    content_type=one_line(listed.get("content_type"), 255),
                    content_id=one_line(listed.get("content_id"), 255),
                    content=content,
                )
            )
        return Received(parts=parts, files=files)
    except network.DownloadTooLarge:
        return Received(parts=parts, too_large=True)
    except (network.DownloadFailed, network.Unreachable) as error:
        raise ProviderError(str(error)) from None


def _get(account: ApiAccount, path: str, max_bytes: int = 1 << 20) -> dict[str, Any]:
    response = _RESEND.get(account, path, max_bytes)
    if response.ok and (payload := response.json):
        return payload
    advice = " Receiving needs an API key with full access." if response.status in (401, 403) else ""
    raise ProviderError(_RESEND.describe_response(account, response) + advice)


def _attachments(account: ApiAccount, path: str) -> list[dict[str, Any]]:
    """List a mail's attachments. Paging stops when a page adds nothing new, or after 1,000 entries."""
    found: list[dict[str, Any]] = []
    page = _get(account, f"{path}/attachments")
    while new := [item for item in page.get("data") or () if isinstance(item, dict) and item not in found]:
        found += new
        if page.get("has_more") and len(found) < 1000:
            page = _get(account, f"{path}/attachments?after={quote(one_line(found[-1].get('id')), safe='')}")
    return found


def _download(account: ApiAccount, url: object, max_bytes: int, deadline: float) -> bytes:
    """Download from a pre-signed URL. The API key is not sent with the request."""
    url, base = one_line(url, 10_000), urlsplit(_RESEND.base_url(account))
    if not url.startswith(f"{base.scheme}://{base.netloc}/"):
        return network.download(url, max_bytes=max_bytes, deadline=deadline)
    # The URL is on the API host that an admin configured, so it may be a private address.
    response = network.request(
        "GET", url, seconds=max(deadline - time.monotonic(), 1), max_bytes=max_bytes, public_only=False
    )
    if response.status != 200:
        raise ProviderError(_RESEND.describe_response(account, response))
    if response.cut:
        raise network.DownloadTooLarge
    return response.body
