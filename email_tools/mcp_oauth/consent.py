"""The page on which a person lets an MCP client act as one of their agents.

It is a page of the admin site, so it has the admin's login, lockout and CSRF protection.
"""

import re
from typing import Any, cast
from urllib.parse import urlencode, urlsplit

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods
from oauth2_provider.http import OAuth2ResponseRedirect
from oauthlib import oauth2
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2.rfc6749.errors import CustomOAuth2Error

from email_tools.mcp_oauth import clients, discovery, grants
from email_tools.mcp_oauth.server import server
from integrations.models import Agent

# oauthlib gets only these. `scope` is not among them: there is one scope, whatever a client asks for.
_PARAMETERS = (
    "client_id",
    "redirect_uri",
    "response_type",
    "state",
    "code_challenge",
    "code_challenge_method",
)


class AgentForm(forms.Form):
    agent = forms.ModelChoiceField(
        Agent.objects.none(),
        error_messages={"required": "Choose an agent.", "invalid_choice": "Choose one of your own agents."},
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.agents = grants.own_agents(user).filter(active=True).prefetch_related("inboxes")
        cast(Any, self.fields["agent"]).queryset = self.agents


@require_http_methods(["GET", "POST"])
def authorize(request: HttpRequest) -> HttpResponse:
    # The form posts to the same URL, so the client's request is checked again, and is never in the form.
    given = [(name, value) for name in _PARAMETERS for value in request.GET.getlist(name) if value]
    uri = f"{discovery.AUTHORIZE_PATH}?{urlencode(given)}"
    try:
        _, details = server.validate_authorization_request(uri)
        asked = details["request"]
        _check(asked, request.GET.getlist("resource"))
    except oauth2.FatalClientError as error:
        # The redirect URI is not known to be the client's, so the browser stays here.
        return _page(request, {"problem": _explain(error, request.GET.get("client_id", ""))}, status=400)
    except oauth2.OAuth2Error as error:
        return _back_to_client(error.in_uri(error.redirect_uri))

    if "deny" in request.POST:
        return _back_to_client(oauth2.AccessDeniedError(request=asked).in_uri(asked.redirect_uri))
    user = cast(User, request.user)
    form = AgentForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        choice = {"user": user, "claims": {"agent": form.cleaned_data["agent"].pk}}
        headers, _, _ = server.create_authorization_response(uri, credentials=choice)
        return _back_to_client(headers["Location"])
    has_document = asked.client.registration_source == asked.client.RegistrationSource.CIMD
    context = {
        "form": form,
        "client_name": asked.client.name or "An unnamed client",
        "document_url": asked.client_id if has_document else "",
        "redirect_uri": asked.redirect_uri,
        "redirect_host": urlsplit(asked.redirect_uri).hostname,
        "is_loopback": clients.is_loopback(asked.redirect_uri),
    }
    return _page(request, context)


def _check(asked: Any, resources: list[str]) -> None:
    """Raise an OAuth error for what MCP forbids and oauthlib allows."""
    if asked.code_challenge_method != "S256" or not re.fullmatch(
        r"[\w-]{43}", asked.code_challenge, re.ASCII
    ):
        raise oauth2.InvalidRequestError("PKCE with the method S256 is required.", request=asked)
    if not all(discovery.is_our_resource(resource) for resource in resources if resource):
        description = f"The only resource is {discovery.resource_url()}."
        raise CustomOAuth2Error("invalid_target", description=description, request=asked)


def _explain(error: oauth2.FatalClientError, client_id: str) -> str:
    if isinstance(error, oauth2.InvalidClientIdError):
        if client_id.lower().startswith("https://"):
            return (
                "Mailward could not use the client's metadata document. The server's log says why. "
                "You can try again in a minute."
            )
        return "This client is not registered. Remove Mailward from the assistant, and add it again."
    if isinstance(error, oauth2.MismatchingRedirectURIError | oauth2.InvalidRedirectURIError):
        return "The client asks to send you to an address that it has not registered."
    return f"The client's request is not valid. {error.description}"


def _back_to_client(url: str) -> HttpResponse:
    """Redirect, and say which server answers (RFC 9207). Errors say so too."""
    url = add_params_to_uri(url, [("iss", settings.MAILWARD_PUBLIC_URL)])
    # Not Django's redirect, which integrations.admin.double_clicks would store with the code in it.
    response: HttpResponse = OAuth2ResponseRedirect(url, ["http", "https"])
    return response


def _page(request: HttpRequest, context: dict[str, Any], status: int = 200) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": "Connect an assistant", **context}
    return render(request, "mailward/mcp_consent.html", context, status=status)
