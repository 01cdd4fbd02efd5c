"""Rules for what a client says about itself, whether it registers or has a metadata document."""

from typing import Any
from urllib.parse import urlsplit

from django.db.models import Exists, OuterRef, QuerySet
from oauth2_provider.models import Application, Grant

from email_tools.models import McpGrant
from integrations.lib.text import one_line

MAX_METADATA_BYTES = 16 * 1024
MAX_REDIRECT_URIS = 10
MAX_URI_LENGTH = 500
REDIRECT_RULE = (
    f"`redirect_uris` must list an https:// URL, or an http:// URL on a loopback address, of at most "
    f"{MAX_URI_LENGTH} characters."
)
GRANT_RULE = "`grant_types` must list authorization_code."


def name_in(metadata: dict[str, Any]) -> str:
    """The client's name, without characters that are invisible or that reverse the text around them."""
    return "".join(filter(str.isprintable, one_line(metadata.get("client_name"), 100)))


def redirect_uris_in(metadata: dict[str, Any]) -> list[str]:
    """The redirect URIs that MCP allows. Others are left out, as a client may list some for other servers."""
    uris = metadata.get("redirect_uris")
    if not isinstance(uris, list):
        return []
    return [uri for uri in uris if isinstance(uri, str) and is_safe_redirect(uri)][:MAX_REDIRECT_URIS]


def uses_authorization_code(metadata: dict[str, Any]) -> bool:
    types = metadata.get("grant_types") or ["authorization_code"]
    return isinstance(types, list) and "authorization_code" in types


def is_safe_redirect(uri: str) -> bool:
    if len(uri) > MAX_URI_LENGTH or not is_plain_url(uri):
        return False
    return uri.startswith("https://") or (uri.startswith("http://") and is_loopback(uri))


def is_plain_url(url: str) -> bool:
    """Whether a person, a browser and Python all read the same host in this URL, and it has no fragment."""
    if not (url.isascii() and url.isprintable()) or set(url) & set(" \\#"):
        return False
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0 and not set(parts.netloc) & set("@%")
    except ValueError:
        return False


def is_loopback(uri: str) -> bool:
    return urlsplit(uri).hostname in ("127.0.0.1", "::1", "localhost")


def unused() -> QuerySet[Application]:
    """The clients that nobody has allowed. One with a revoked grant may sign in again, so it is kept."""
    found: QuerySet[Application] = Application.objects.filter(
        ~Exists(McpGrant.objects.filter(client=OuterRef("pk"))),
        ~Exists(Grant.objects.filter(application=OuterRef("pk"))),  # An authorization code.
    )
    return found
