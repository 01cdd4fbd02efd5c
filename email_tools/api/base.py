"""The base of every view that an agent calls."""

from typing import Any

from django.http import HttpResponseBase
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from activity import refusals
from email_tools.tools.registry import TOOLS
from integrations.auth import credentials
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal
from integrations.lib.http import MIB, as_refusal, bearer, read_body, refusal_response, wrong_method

MAX_BODY_BYTES = 60 * MIB


class BearerAuthentication(BaseAuthentication):
    """Turns an API key or run token into a `Caller`, in `request.auth`. There is no Django user."""

    def authenticate(self, request: Request) -> tuple[None, Caller]:
        try:
            return None, credentials.authenticate(bearer(request))
        except Refusal:
            refusals.record_unauthenticated(bearer(request))
            raise


class AlwaysJson(BaseContentNegotiation):
    """Answers in JSON whatever the Accept header asks for, where DRF would refuse with 406."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def with_idempotency_key(request: Request, tool_name: str, arguments: Any) -> Any:
    """Return a call's raw arguments, with the Idempotency-Key header among them if the tool takes one."""
    key = request.headers.get("Idempotency-Key", "").strip()
    if not key or tool_name not in TOOLS:
        return arguments
    return TOOLS[tool_name].add_idempotency_key(arguments, key)


class AgentView(APIView):
    """Checks the credential before the body is read, and turns every error into `{error, code, details}`."""

    authentication_classes = [BearerAuthentication]
    permission_classes = []
    parser_classes = []
    renderer_classes = [JSONRenderer]
    content_negotiation_class = AlwaysJson
    http_method_names = ["get", "post"]
    # The route's name in the log entry of a refusal. Empty where the tools log their own refusals.
    logged_as = ""

    @property
    def caller(self) -> Caller:
        assert isinstance(self.request.auth, Caller)
        return self.request.auth

    def body(self) -> bytes:
        return read_body(self.request, MAX_BODY_BYTES)

    def handle_exception(self, exc: Exception) -> HttpResponseBase:  # type: ignore[override]
        if isinstance(exc, MethodNotAllowed):
            return wrong_method(", ".join(self.allowed_methods))
        if self.logged_as and isinstance(exc, Refusal) and exc.code != "unauthenticated":
            refusals.record_refusal(self.caller, self.logged_as, exc)
        return refusal_response(as_refusal(exc))
