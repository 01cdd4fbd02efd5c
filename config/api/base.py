"""The base of every view of the management API: authentication, read-only keys, bodies and errors."""

from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.http import HttpResponseBase
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.permissions import BasePermission
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView
from rest_framework.viewsets import ViewSet

from activity import refusals
from email_tools.api.base import AlwaysJson
from email_tools.tools.arguments.base import Arguments, validate
from integrations.auth import management_keys
from integrations.lib.errors import Refusal, invalid
from integrations.lib.http import (
    MIB,
    as_refusal,
    bearer,
    parse_json,
    read_body,
    refusal_response,
    wrong_method,
)
from integrations.models import ManagementKey

MAX_BODY_BYTES = MIB


class ManagementKeyAuthentication(BaseAuthentication):
    """Puts the management key in `request.auth`. There is no Django user."""

    def authenticate(self, request: Request) -> tuple[None, ManagementKey]:
        key = management_keys.find(bearer(request))
        if key and key.active:
            return None, key
        if key:
            refusals.record_revoked(key.name, kind="management key")
        raise Refusal(
            "unauthenticated",
            "The management key is missing, wrong or revoked.",
            hint="Send `Authorization: Bearer <management key>`. An agent's key or token does not work here.",
        )


class ReadOnlyKeysOnlyGet(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        assert isinstance(request.auth, ManagementKey)
        if request.auth.read_only and request.method != "GET":
            hint = "Use a management key that is not `read_only`."
            raise Refusal("read_only", "This management key can only read.", hint=hint)
        return True


class ManagementViewSet(ViewSet):
    """Checks the key before the body is read, and turns every error into `{error, code, details}`.

    A view must change nothing before it reads the body, because the server then runs it again.
    """

    authentication_classes = [ManagementKeyAuthentication]
    permission_classes = [ReadOnlyKeysOnlyGet]
    parser_classes = []
    renderer_classes = [JSONRenderer]
    content_negotiation_class = AlwaysJson
    http_method_names = ["get", "put", "post", "delete"]

    @property
    def key(self) -> ManagementKey:
        assert isinstance(self.request.auth, ManagementKey)
        return self.request.auth

    def initial(self, request: Request, *args: Any, **parts_of_url: Any) -> None:
        super().initial(request, *args, **parts_of_url)
        for name, text in parts_of_url.items():
            if not text.strip().isprintable():  # PostgreSQL rejects a NUL in any query.
                raise invalid({name: ["This must be text on one line."]})

    def body(self) -> dict[str, Any]:
        """Return the request's JSON object. No body counts as an empty one."""
        value = parse_json(read_body(self.request, MAX_BODY_BYTES).strip() or b"{}")
        if not isinstance(value, dict):
            raise invalid({"body": ["This must be a JSON object."]})
        return value

    def query(self, arguments: type[Arguments]) -> dict[str, Any]:
        """Return the validated parameters of the URL."""
        return validate(arguments, dict(self.request.query_params.lists()))

    def handle_exception(self, exc: Exception) -> HttpResponseBase:  # type: ignore[override]
        if isinstance(exc, MethodNotAllowed):
            return wrong_method(", ".join(self.allowed_methods))
        if isinstance(exc, ValidationError):
            fields = exc.message_dict if hasattr(exc, "error_dict") else {NON_FIELD_ERRORS: exc.messages}
            exc = invalid(
                {"body" if key == NON_FIELD_ERRORS else key: texts for key, texts in fields.items()}
            )
        if isinstance(exc, Refusal) and exc.code != "unauthenticated" and self.request.method != "GET":
            # Not the path, which may hold an address that is being erased.
            route = f"{self.request.method} {self.get_view_name().lower()}"
            refusals.record_management_refusal(self.key.actor, route, exc)
        return refusal_response(as_refusal(exc))

    def finalize_response(self, request: Request, response: Any, *args: Any, **options: Any) -> Any:
        response["Cache-Control"] = "no-store"  # An answer may hold a new key, a webhook's URL or a mail.
        return super().finalize_response(request, response, *args, **options)
