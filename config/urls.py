"""The project's URLs: the API, the inbound webhooks and the admin."""

from django.http import HttpRequest, HttpResponse
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.generic import RedirectView

from config.api import openapi
from inboxes.inbound.views import inbound
from integrations.lib.errors import not_found
from integrations.lib.http import refusal_response


@csrf_exempt
def no_route(request: HttpRequest) -> HttpResponse:
    """Answer an unknown API or webhook URL with a JSON error, and not with Django's HTML page."""
    return refusal_response(not_found("route", "The routes are listed at /api/docs."))


urlpatterns = [
    path("", include("email_tools.urls")),
    path("", include("config.api.urls")),
    re_path(r"^api/schema/?\Z", openapi.schema),
    path("", include("email_tools.mcp_oauth.urls")),
    path("connect/", include("inboxes.consent.urls")),
    re_path(r"^hooks/inbound/(?P<token>[^/]+)/?\Z", inbound),
    re_path(r"^(?:api|hooks)/", no_route),
    path("admin/", include("config.admin.urls")),
    path("", RedirectView.as_view(url="/admin/")),
]
