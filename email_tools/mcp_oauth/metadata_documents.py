"""Fetches client ID metadata documents: a client's id is an HTTPS URL, at which it describes itself.

The settings name these classes. django-oauth-toolkit calls them, and stores the client.
"""

from typing import Any
from urllib.parse import urlsplit

from oauth2_provider.cimd import CIMDError
from oauthlib.common import Request

from email_tools.mcp_oauth import clients
from email_tools.mcp_oauth.discovery import AUTHORIZE_PATH
from integrations import network
from integrations.lib.waiting import long_wait

FETCH_SECONDS = 5
CACHE_SECONDS = 300
# The length of the column for a client's id.
MAX_URL_LENGTH = 255


class OnlyForConsent:
    """Fetch only for the consent page. It needs a login, so a stranger causes no request and no row."""

    def has_permission(self, request: Request, client_id: str) -> bool:
        return bool(urlsplit(request.uri).path == AUTHORIZE_PATH)


class Fetcher:
    def fetch(self, client_id: str) -> tuple[dict[str, Any], int]:
        """Return the document and for how many seconds it may be kept, or raise CIMDError."""
        if len(client_id) > MAX_URL_LENGTH or not clients.is_plain_url(client_id):
            raise CIMDError("This is not a valid URL for a metadata document.")
        path = urlsplit(client_id).path
        if not path or {".", ".."} & set(path.split("/")):
            raise CIMDError("The URL needs a path, without . or .. in it.")
        try:
            with long_wait():
                response = network.request(
                    "GET",
                    client_id,
                    headers={"Accept": "application/json"},
                    seconds=FETCH_SECONDS,
                    max_bytes=clients.MAX_METADATA_BYTES,
                    public_only=True,
                )
        except network.Unreachable as error:
            raise CIMDError(str(error)) from None
        if response.status != 200:  # Also a redirect, which the standard forbids following.
            raise CIMDError(f"Its server answered with HTTP {response.status}.")
        if response.cut or not response.json:
            raise CIMDError(f"It is not a JSON object of at most {clients.MAX_METADATA_BYTES} bytes.")
        return _normalise(response.json), CACHE_SECONDS


def _normalise(document: dict[str, Any]) -> dict[str, Any]:
    """Choose what Mailward supports from what the client offers. The library refuses any other offer.

    Claude also lists the grant type jwt-bearer. ChatGPT prefers private_key_jwt, and also offers `none`.
    """
    document = {name: value for name, value in document.items() if value is not None}
    document["client_name"] = clients.name_in(document)
    document["redirect_uris"] = clients.redirect_uris_in(document)
    if not document["redirect_uris"]:
        raise CIMDError(clients.REDIRECT_RULE)
    if not clients.uses_authorization_code(document):
        raise CIMDError(clients.GRANT_RULE)
    document["grant_types"] = ["authorization_code"]
    methods = document.get("token_endpoint_auth_methods_supported")
    if isinstance(methods, list) and "none" in methods:
        document["token_endpoint_auth_method"] = "none"
    return document
