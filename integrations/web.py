"""What every route for programs shares: bounded bodies, and failures of one shape."""

import json
import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.http import content_disposition_header
from django.views.decorators.csrf import csrf_exempt

from integrations.errors import Refusal, invalid, too_large

logger = logging.getLogger("mailward.web")

MIB = 1 << 20


def bearer(request: HttpRequest) -> str:
    scheme, _, value = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return str(value.strip()) if scheme.lower() == "bearer" else ""


def read_body(request: HttpRequest, limit: int) -> bytes:
    """The request's body. One that says it is over the limit is refused unread."""
    stated = str(request.META.get("CONTENT_LENGTH") or "0")
    if not stated.isdecimal() or int(stated) <= limit:
        # Django reads nothing of a chunked body, which states no length.
        chunked = "chunked" in request.headers.get("Transfer-Encoding", "").lower()
        try:
            body: bytes = request.META["wsgi.input"].read(limit + 1) if chunked else request.read()
        except OSError:
            body, stated = b"", "1"
        if stated.isdecimal() and len(body) < int(stated):
            # Part of a mail must never be stored as the mail.
            raise Refusal("unavailable", "The request was cut short.", hint="Send it again.")
        if len(body) <= limit:
            return body
    raise too_large(f"The request is larger than {limit // MIB} MiB.", limit)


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


def hook(view: Callable[[HttpRequest, str], None]) -> Callable[[HttpRequest, str], HttpResponse]:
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
