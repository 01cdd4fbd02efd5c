"""What every route for programs shares: bounded bodies, and failures of one shape."""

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
    scheme, _, value = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return str(value.strip()) if scheme.lower() == "bearer" else ""


class BodyNeeded(BaseException):
    """Asks the web server to receive the body, up to `limit` bytes, and then to run the request again.

    So a view must change nothing before it reads the body. This is no Exception, because it has to pass
    through the error handlers of the views and of Django.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit


class PendingBody:
    """The `wsgi.input` of a request whose body has not been received. Django's form parsing reads it."""

    def read(self, size: int = -1) -> NoReturn:
        raise BodyNeeded(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)

    readline = read


def read_body(request: HttpRequest, limit: int) -> bytes:
    """The request's body. One that says it is over the limit is refused unread."""
    stated = str(request.META.get("CONTENT_LENGTH") or "0")
    if stated.isdecimal() and float(stated) > limit:
        raise request_too_large(limit)
    if isinstance(request.META["wsgi.input"], PendingBody):
        raise BodyNeeded(limit)
    return request.read()


def request_too_large(limit: int) -> Refusal:
    return too_large(f"The request is larger than {limit / MIB:g} MiB.", limit)


def parse_json(body: bytes | str) -> Any:
    try:
        return json.loads(body, parse_constant=_no_constant)
    except (ValueError, RecursionError) as error:
        where = f" ({error})" if isinstance(error, json.JSONDecodeError) else ""
        raise invalid({"body": [f"This is not valid JSON{where}."]}) from None


def _no_constant(name: str) -> None:
    raise ValueError(name)


def as_refusal(error: Exception) -> Refusal:
    """What to tell the caller about any exception. Faults of ours are logged."""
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
    """A route that providers post to. It answers 200 once the view has returned."""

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
    """A stranger's file. No browser shows or runs it."""
    response = HttpResponse(content, content_type=content_type)
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    response["Cache-Control"] = "private, no-store"
    return response
