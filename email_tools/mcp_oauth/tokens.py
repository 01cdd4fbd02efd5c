"""The endpoints at which a client gets, refreshes and revokes its tokens."""

from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode

from django.db import DataError, transaction
from django.http import HttpRequest, HttpResponse
from oauthlib.oauth2 import OAuth2Error

from email_tools.mcp_oauth import discovery
from email_tools.mcp_oauth.responses import endpoint, error
from email_tools.mcp_oauth.server import server
from integrations.lib.http import read_body

MAX_BODY_BYTES = 16 * 1024
_FORM = "application/x-www-form-urlencoded"
# oauthlib turns every parameter into an attribute of its request, so it gets only those that it needs.
_PARAMETERS = {
    "client_id",
    "client_secret",
    "code",
    "code_verifier",
    "grant_type",
    "redirect_uri",
    "refresh_token",
    "token",
}

Form = list[tuple[str, str]]


@endpoint
def token(request: HttpRequest) -> HttpResponse:
    if request.content_type != _FORM:
        return error("invalid_request", f"The Content-Type must be {_FORM}.")
    form = _read_form(request)
    if dict(form).get("grant_type") not in discovery.GRANT_TYPES:
        return error("unsupported_grant_type", f"`grant_type` must be {' or '.join(discovery.GRANT_TYPES)}.")
    if not all(discovery.is_our_resource(value) for name, value in form if name == "resource"):
        return error("invalid_target", f"The only resource is {discovery.resource_url()}.")
    return _call(server.create_token_response, request, form)


@endpoint
def revoke(request: HttpRequest) -> HttpResponse:
    return _call(server.create_revocation_response, request, _read_form(request))


def _read_form(request: HttpRequest) -> Form:
    return parse_qsl(read_body(request, MAX_BODY_BYTES).decode(errors="replace"))


def _call(
    method: Callable[..., tuple[dict[str, str], str, int]], request: HttpRequest, form: Form
) -> HttpResponse:
    body = urlencode([(name, value) for name, value in form if name in _PARAMETERS])
    authorization = request.headers.get("Authorization", "")
    if not authorization.isascii():
        return error("invalid_client", "The Authorization header is malformed.", 401)
    try:
        with transaction.atomic():
            headers, content, status = method(
                request.path, "POST", body, {"Content-Type": _FORM, "HTTP_AUTHORIZATION": authorization}
            )
    except DataError:  # PostgreSQL rejects a NUL. The client's id is the only value looked up unhashed.
        return error("invalid_client", "This is not a client ID.", 401)
    except OAuth2Error as refused:
        headers, content, status = refused.headers, refused.json, refused.status_code
    return HttpResponse(content, status=status, headers={"Content-Type": "application/json", **headers})
