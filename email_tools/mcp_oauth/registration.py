"""Dynamic client registration (RFC 7591). Anyone may register, which gives access to nothing."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from oauth2_provider.models import Application

from email_tools.mcp_oauth import clients, discovery
from email_tools.mcp_oauth.responses import endpoint, error
from integrations.lib.db import lock
from integrations.lib.errors import Refusal
from integrations.lib.http import parse_json, read_body

# Beyond this many clients that nobody has allowed, the oldest is deleted. Refusing the newest instead would
# let a stranger close registration for everyone.
MAX_UNUSED_CLIENTS = 1000


@endpoint
def register(request: HttpRequest) -> HttpResponse:
    body = read_body(request, clients.MAX_METADATA_BYTES)
    try:
        metadata = parse_json(body)
    except Refusal:
        metadata = None
    if not isinstance(metadata, dict):
        return error("invalid_client_metadata", "The body must be a JSON object.")
    if not (redirect_uris := clients.redirect_uris_in(metadata)):
        return error("invalid_redirect_uri", clients.REDIRECT_RULE)
    if not clients.uses_authorization_code(metadata):
        return error("invalid_client_metadata", clients.GRANT_RULE)
    method = metadata.get("token_endpoint_auth_method") or "client_secret_basic"  # The RFC's default.
    if method not in discovery.AUTH_METHODS:
        methods = ", ".join(discovery.AUTH_METHODS)
        return error("invalid_client_metadata", f"`token_endpoint_auth_method` must be one of {methods}.")

    client = Application(
        name=clients.name_in(metadata),
        redirect_uris=" ".join(redirect_uris),
        client_type=Application.CLIENT_PUBLIC if method == "none" else Application.CLIENT_CONFIDENTIAL,
        authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
        registration_source=Application.RegistrationSource.DCR,
    )
    secret = client.client_secret  # Saving replaces it with its hash.
    try:
        client.clean()
    except ValidationError:
        return error("invalid_redirect_uri", clients.REDIRECT_RULE)
    _store(client)
    registered = {
        "client_id": client.client_id,
        "client_id_issued_at": int(client.created.timestamp()),
        "client_name": client.name,
        "redirect_uris": redirect_uris,
        "grant_types": discovery.GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
        "scope": discovery.SCOPE,
    }
    if method != "none":
        registered |= {"client_secret": secret, "client_secret_expires_at": 0}
    return JsonResponse(registered, status=201)


@transaction.atomic
def _store(client: Application) -> None:
    lock("mcp-client-registration")
    client.save()
    surplus = list(clients.unused().order_by("-pk").values_list("pk", flat=True)[MAX_UNUSED_CLIENTS:])
    clients.unused().filter(pk__in=surplus).delete()
