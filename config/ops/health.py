"""`/healthz`, for load balancers and monitors."""

import resource
import tempfile
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from config.ops.metrics import metrics
from integrations.queue import heartbeats

Handler = Callable[[HttpRequest], HttpResponseBase]

# A disk with less free space than this counts as full.
_MIN_FREE_BYTES = 256 * 1024


def answer_probes(get_response: Handler) -> Handler:
    """Middleware that answers `/healthz` and `/metrics`.

    It must come first, because monitors call by IP address, which Django's host check would refuse.
    """

    probes: dict[str, Handler] = {"/healthz": healthz, "/metrics": metrics}

    def middleware(request: HttpRequest) -> HttpResponseBase:
        return probes.get(request.path.rstrip("/"), get_response)(request)

    return middleware


def healthz(request: HttpRequest) -> JsonResponse:
    """Answer 200, or 503 with the parts that are down. `?full=1` also checks the heartbeats."""
    down = []
    if settings.MAILWARD_USES_DATA_DIR and not _has_free_space(settings.MAILWARD_DATA_DIR):
        down.append("disk")
    try:
        if _database_is_read_only():
            down.append("database (read-only)")
        if request.GET.get("full", "0").lower() not in ("0", "false"):
            down += heartbeats.silent()
    except DatabaseError:
        down.append("database")
    return JsonResponse({"ok": not down, "down": down}, status=503 if down else 200)


def _has_free_space(folder: Path) -> bool:
    """Try a write, since the figure for free space misses quotas, used-up inodes and read-only mounts."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_MIN_FREE_BYTES))
    except OSError:
        return False
    # Under `ulimit -f`, a new file can be written while the database can no longer grow.
    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    if limit == resource.RLIM_INFINITY:
        return True
    return all(file.stat().st_size + _MIN_FREE_BYTES <= limit for file in folder.glob("mailward.sqlite3*"))


def _database_is_read_only() -> bool:
    """Hosted PostgreSQL is often made read-only when its disk fills. Raises if there is no answer."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA query_only")
        else:
            cursor.execute("SELECT current_setting('transaction_read_only') = 'on'")
        return bool(cursor.fetchone()[0])
