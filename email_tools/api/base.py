"""The base of every view that an agent calls."""

from typing import Any

from django.http import HttpResponseBase
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from integrations.auth import credentials
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid
from integrations.lib.http import MIB, as_refusal, bearer, read_body, refusal_response, wrong_method

MAX_BODY_BYTES = 60 * MIB


class Bearer(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller]:
        return None, credentials.authenticate(bearer(request._request))


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def with_idempotency_key(request: Request, tool: str, arguments: Any) -> Any:
    """The arguments, with the Idempotency-Key header among them if the tool takes one."""
    key = request.META.get("HTTP_IDEMPOTENCY_KEY", "").strip()
    if not key or tool not in ("send_email", "confirm_action") or not isinstance(arguments, dict):
        return arguments
    if tool == "confirm_action":
        frozen = str(arguments.get("tool")).strip().lower()
        inner = arguments.get("arguments")
        return (
            {**arguments, "arguments": with_idempotency_key(request, frozen, inner)}
            if frozen == "send_email"
            else arguments
        )
    if str(arguments.get("idempotency_key") or "").strip() not in ("", key):
        raise invalid({"idempotency_key": ["It differs from the Idempotency-Key header. Give one."]})
    return {**arguments, "idempotency_key": key}


class AgentView(APIView):
    """Checks the key before anything is read, and gives every failure the one shape."""

    authentication_classes = [Bearer]
    permission_classes = []
    parser_classes = []
    renderer_classes = [JSONRenderer]
    content_negotiation_class = AlwaysJson
    http_method_names = ["get", "post"]

    @property
    def caller(self) -> Caller:
        assert isinstance(self.request.auth, Caller)
        return self.request.auth

    def body(self) -> bytes:
        return read_body(self.request._request, MAX_BODY_BYTES)

    def handle_exception(self, exc: Exception) -> HttpResponseBase:  # type: ignore[override]
        if isinstance(exc, MethodNotAllowed):
            return wrong_method(", ".join(self.allowed_methods))
        return refusal_response(as_refusal(exc))
