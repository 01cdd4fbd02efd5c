"""Helpers for the API and webhook views: size limits on request bodies, and one JSON error format."""

import json
import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.http import content_disposition_header
from django.views.decorators.csrf import csrf_exempt

from integrations.lib.errors import Refusal, invalid, too_large

logger = logging.getLogger("mailward.web")

MIB = 1 << 20


def bearer(request: HttpRequest) -> str:
    """Return the token of an `Authorization: Bearer` header, or "" if there is none."""
    scheme, _, value = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return str(value.strip()) if scheme.lower() == "bearer" else ""


class BodyNeeded(BaseException):
    """Asks the web server to receive the body, up to `limit` bytes, and then to run the request again.

    A view must therefore change nothing before it reads the body. This derives from BaseException so
    that the `except Exception` handlers of the views and of Django do not catch it.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit


class PendingBody:
    """The `wsgi.input` of a request whose body has not been received. Django's form parsing reads it."""

    def read(self, size: int = -1) -> NoReturn:
        raise BodyNeeded(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)

    readline = read


def read_body(request: HttpRequest, limit: int) -> bytes:
    """Return the request's body. If Content-Length is over the limit, refuse it without reading it."""
    stated = str(request.META.get("CONTENT_LENGTH") or "0")
    if stated.isdecimal() and float(stated) > limit:
        raise request_too_large(limit)
    if isinstance(request.META["wsgi.input"], PendingBody):
        raise BodyNeeded(limit)
    return request.read()


def request_too_large(limit: int) -> Refusal:
    return too_large(f"The request is larger than {limit / MIB:g} MiB.", limit)


def parse_json(body: bytes | str) -> Any:
    """Parse strict JSON, without NaN or Infinity, or raise the `invalid_arguments` refusal."""
    try:
        return json.loads(body, parse_constant=_reject_constant)
    except (ValueError, RecursionError) as error:
        where = f" ({error})" if isinstance(error, json.JSONDecodeError) else ""
        raise invalid({"body": [f"This is not valid JSON{where}."]}) from None


def _reject_constant(name: str) -> None:
    raise ValueError(name)


def as_refusal(error: Exception) -> Refusal:
    """Turn any exception into a refusal for the caller. An unexpected one is logged, and its text hidden."""
    if isinstance(error, Refusal):
        return error
    logger.error("A request failed", exc_info=error)
    hint = "Try the same call again in a moment. If it keeps failing, tell the operator."
    if isinstance(error, OperationalError | InterfaceError):
        return Refusal("unavailable", "Mailward's database does not answer.", hint=hint)
    return Refusal("internal_error", "Mailward failed to handle this.", hint=hint)


def refusal_response(refusal: Refusal) -> JsonResponse:
    response = JsonResponse(refusal.body, status=refusal.status)
    if "retry_after" in refusal.details:
        response["Retry-After"] = refusal.details["retry_after"]
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def wrong_method(allowed: str) -> JsonResponse:
    refusal = Refusal("method_not_allowed", f"This route takes only {allowed}.", hint=f"Use {allowed}.")
    response = refusal_response(refusal)
    response["Allow"] = allowed
    return response


def webhook_view(view: Callable[[HttpRequest, str], None]) -> Callable[[HttpRequest, str], HttpResponse]:
    """Decorate a view for a provider's webhook: accept only POST, and respond 200 once it has returned."""

    @csrf_exempt
    @wraps(view)
    def respond(request: HttpRequest, token: str) -> HttpResponse:
        if request.method != "POST":
            return wrong_method("POST")
        try:
            view(request, token)
        except Exception as error:
            return refusal_response(as_refusal(error))
        return JsonResponse({"ok": True})

    return respond


def download(content: bytes, filename: str, content_type: str) -> HttpResponse:
    """Serve an untrusted file as a download, with headers that stop a browser from showing or running it."""
    response = HttpResponse(content, content_type=content_type)
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    response["Cache-Control"] = "private, no-store"
    return response
