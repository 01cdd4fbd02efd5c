from django.contrib import admin
from django.urls import re_path

from email_tools.mcp_oauth import consent, discovery, registration, tokens

urlpatterns = [
    # Some clients add the path of the MCP endpoint to a well-known URL, and some do not.
    re_path(r"^\.well-known/oauth-protected-resource(?:/mcp)?/?\Z", discovery.resource_metadata),
    re_path(r"^\.well-known/oauth-authorization-server(?:/mcp)?/?\Z", discovery.server_metadata),
    re_path(r"^oauth/authorize/?\Z", admin.site.admin_view(consent.authorize)),
    re_path(r"^oauth/token/?\Z", tokens.token),
    re_path(r"^oauth/revoke/?\Z", tokens.revoke),
    re_path(r"^oauth/register/?\Z", registration.register),
]
