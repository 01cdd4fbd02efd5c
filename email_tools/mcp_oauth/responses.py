"""The JSON responses of the OAuth endpoints. Their errors have OAuth's shape, and not the tool API's."""

from collections.abc import Callable
from functools import wraps

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from integrations.lib.http import as_refusal

View = Callable[[HttpRequest], HttpResponse]


def error(code: str, description: str, status: int = 400) -> JsonResponse:
    return JsonResponse({"error": code, "error_description": description}, status=status)


def endpoint(view: View) -> View:
    """Decorate a view that clients post to."""

    @csrf_exempt
    @never_cache
    @require_POST
    @wraps(view)
    def respond(request: HttpRequest) -> HttpResponse:
        try:
            return view(request)
        except Exception as exception:
            refusal = as_refusal(exception)
            code = "server_error" if refusal.status >= 500 else "invalid_request"
            return error(code, refusal.body["error"], refusal.status)

    return respond
