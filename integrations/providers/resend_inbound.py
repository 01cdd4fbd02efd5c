"""Mail received at Resend: its notice, and the calls that fetch the mail itself."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from django.conf import settings

from integrations import network
from integrations.lib.text import one_line
from integrations.providers import webhooks
from integrations.providers.resend import Resend
from integrations.providers.types import Account, File, Malformed, ProviderError

_RESEND = Resend()


@dataclass(frozen=True, repr=False)
class Received:
    """The raw mail or, where Resend has none to give, its parts."""

    raw: bytes = b""
    parts: Mapping[str, Any] = field(default_factory=dict)
    files: list[File] = field(default_factory=list)
    too_large: bool = False


def parse_received(secret: str, headers: Mapping[str, str], body: bytes) -> tuple[str, list[str]] | None:
    """The id and the recipients of the mail that a signed notice tells of. None for any other event."""
    post = webhooks.signed_by_svix(secret, headers, body)
    if post.get("type") != "email.received":
        return None
    data = webhooks.inner(post, "data")
    if email_id := one_line(data.get("email_id"), 255):
        return email_id, webhooks.addresses(data, "received_for", "to", "cc", "bcc")
    raise Malformed("The notice has no data.email_id.")


def fetch_received(account: Account, email_id: str, *, max_bytes: int) -> Received:
    deadline = time.monotonic() + settings.MAILWARD_LEASE_SECONDS * 0.75
    path = f"emails/receiving/{quote(email_id, safe='')}"
    parts = _get(account, path, max_bytes * 2)
    try:
        if url := webhooks.inner(parts, "raw").get("download_url"):
            return Received(raw=_download(account, url, max_bytes, deadline))
        files = []
        for listed in _attachments(account, path) if parts.get("attachments") else ():
            content = _download(account, listed.get("download_url"), max_bytes, deadline)
            max_bytes -= len(content)
            names = (one_line(listed.get(name), 255) for name in ("filename", "content_type", "content_id"))
            files.append(File(next(names), next(names), next(names), content))
        return Received(parts=parts, files=files)
    except network.DownloadTooLarge:
        return Received(parts=parts, too_large=True)
    except (network.DownloadFailed, network.Unreachable) as error:
        raise ProviderError(str(error)) from None


def _get(account: Account, path: str, max_bytes: int = 1 << 20) -> dict[str, Any]:
    response = _RESEND.get(account, path, max_bytes)
    if response.ok and (answer := response.json):
        return answer
    advice = " Receiving needs an API key with full access." if response.status in (401, 403) else ""
    raise ProviderError(_RESEND.said(account, response) + advice)


def _attachments(account: Account, path: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    page = _get(account, f"{path}/attachments")
    while new := [item for item in page.get("data") or () if isinstance(item, dict) and item not in found]:
        found += new
        if page.get("has_more") and len(found) < 1000:
            page = _get(account, f"{path}/attachments?after={quote(one_line(found[-1].get('id')), safe='')}")
    return found


def _download(account: Account, url: object, max_bytes: int, deadline: float) -> bytes:
    """Such a URL is signed, and gets no API key."""
    url, base = one_line(url, 10_000), urlsplit(_RESEND.base_url(account))
    if not url.startswith(f"{base.scheme}://{base.netloc}/"):
        return network.download(url, max_bytes=max_bytes, deadline=deadline)
    # On the host that the admin named, which may be private.
    response = network.request(
        "GET", url, seconds=max(deadline - time.monotonic(), 1), max_bytes=max_bytes, public_only=False
    )
    if response.status != 200:
        raise ProviderError(_RESEND.said(account, response))
    if response.cut:
        raise network.DownloadTooLarge
    return response.body
