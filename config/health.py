"""`/healthz`, for load balancers and monitors."""

from collections.abc import Callable

from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from config.metrics import metrics
from integrations import heartbeats

Handler = Callable[[HttpRequest], HttpResponseBase]


def answer_probes(get_response: Handler) -> Handler:
    """The first middleware: probes come by IP address, which the host check would refuse."""

    probes: dict[str, Handler] = {"/healthz": healthz, "/metrics": metrics}

    def middleware(request: HttpRequest) -> HttpResponseBase:
        return probes.get(request.path.rstrip("/"), get_response)(request)

    return middleware


def healthz(request: HttpRequest) -> JsonResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        down = heartbeats.silent() if request.GET.get("full", "0").lower() not in ("0", "false") else []
    except DatabaseError:
        down = ["database"]
    return JsonResponse({"ok": not down, "down": down}, status=503 if down else 200)
