"""The documents from which a client learns how to sign in, and the URLs that they name.

Every URL comes from MAILWARD_PUBLIC_URL and none from the request, so they are right behind any proxy.
"""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

AUTHORIZE_PATH = "/oauth/authorize"
AUTH_METHODS = ["none", "client_secret_post", "client_secret_basic"]
GRANT_TYPES = ["authorization_code", "refresh_token"]
SCOPE = "mcp"


def resource_url() -> str:
    """The audience of every token (RFC 8707)."""
    return f"{settings.MAILWARD_PUBLIC_URL}/mcp"


def is_our_resource(url: str) -> bool:
    """Whether a client's `resource` means /mcp, whatever its host's case, default port or last slash."""
    try:
        return _normal_form(url) == _normal_form(resource_url())
    except ValueError:
        return False


def _normal_form(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return parts._replace(netloc=host, path=parts.path.removesuffix("/")).geturl()


def challenge(*, had_token: bool) -> str:
    """The WWW-Authenticate header of a 401 from /mcp."""
    metadata = f"{settings.MAILWARD_PUBLIC_URL}/.well-known/oauth-protected-resource/mcp"
    error = ', error="invalid_token"' if had_token else ""
    return f'Bearer resource_metadata="{metadata}", scope="{SCOPE}"{error}'


@require_safe
def resource_metadata(request: HttpRequest) -> JsonResponse:
    """RFC 9728."""
    return _public(
        {
            "resource": resource_url(),
            "resource_name": "Mailward",
            "authorization_servers": [settings.MAILWARD_PUBLIC_URL],
            "scopes_supported": [SCOPE],
            "bearer_methods_supported": ["header"],
        }
    )


@require_safe
def server_metadata(request: HttpRequest) -> JsonResponse:
    """RFC 8414."""
    base = settings.MAILWARD_PUBLIC_URL
    return _public(
        {
            "issuer": base,
            "authorization_endpoint": f"{base}{AUTHORIZE_PATH}",
            "token_endpoint": f"{base}/oauth/token",
            "revocation_endpoint": f"{base}/oauth/revoke",
            "registration_endpoint": f"{base}/oauth/register",
            "scopes_supported": [SCOPE],
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "authorization_response_iss_parameter_supported": True,
            "client_id_metadata_document_supported": True,
        }
    )


def _public(document: dict[str, Any]) -> JsonResponse:
    return JsonResponse(document, headers={"Access-Control-Allow-Origin": "*"})
