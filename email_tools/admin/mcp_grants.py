"""The part of an agent's page that lists its OAuth grants. Members see it too, as they see no API keys."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from email_tools.mcp_oauth import discovery, grants
from integrations.admin import markup, scope
from integrations.models import Agent


def panel(agent: Agent) -> dict[str, Any]:
    found = grants.active().filter(key__agent=agent).select_related("user", "client").order_by("-pk")
    return {"mcp_grants": found, "mcp_url": discovery.resource_url()}


def disconnect(request: HttpRequest, agent: Agent, grant_id: int) -> HttpResponse:
    """Revoke a grant. Whoever may see the agent may do so."""
    if request.method == "POST":
        grant = grants.active().filter(pk=grant_id, key__agent=agent)
        if grant:
            grants.end(grant, "It was disconnected on the agent's page.", scope.actor(request))
            messages.success(request, "The assistant is disconnected.")
        else:
            messages.warning(request, "This assistant is not connected.")
    else:  # After a login, the browser comes back with GET.
        messages.warning(request, "Nothing was done. Press the button on this page.")
    return redirect(markup.page_of(agent))
