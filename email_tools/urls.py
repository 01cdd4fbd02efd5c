from django.urls import re_path

from email_tools.api import events, mcp, openapi, rest

urlpatterns = [
    re_path(r"^api/v1/tools/?\Z", rest.Tools.as_view()),
    re_path(r"^api/v1/tools/(?P<name>[^/]+)/?\Z", rest.Call.as_view()),
    re_path(r"^api/v1/tokens/?\Z", rest.Tokens.as_view()),
    re_path(r"^api/v1/forget/?\Z", rest.Forget.as_view()),
    re_path(r"^api/v1/claims/?\Z", rest.Claims.as_view()),
    re_path(r"^api/v1/attachments/(?P<id>[^/]+)/?\Z", rest.Attachment.as_view()),
    re_path(r"^api/docs/?\Z", openapi.docs),
    re_path(r"^mcp/?\Z", mcp.Mcp.as_view()),
    re_path(r"^hooks/events/(?P<token>[^/]+)/?\Z", events.events),
]
