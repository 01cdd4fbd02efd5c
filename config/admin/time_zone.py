"""Shows the admin's times in the viewer's time zone, which time_zone.js reports in a cookie."""

from collections.abc import Callable
from urllib.parse import unquote, urlencode
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from integrations.lib.times import get_zone

COOKIE = "mailward_time_zone"

View = Callable[[HttpRequest], HttpResponse]


def _reported(request: HttpRequest) -> str:
    return unquote(request.COOKIES.get(COOKIE, "UTC"))


def _zone(request: HttpRequest) -> ZoneInfo:
    try:
        return get_zone(_reported(request))
    except KeyError:
        return get_zone("UTC")


def use_viewers_zone(get_response: View) -> View:
    """A middleware. It leaves the APIs alone, whose times do not depend on who asks."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/admin/"):
            return get_response(request)
        with timezone.override(_zone(request)):
            return get_response(request)

    return middleware


def script_url(request: HttpRequest) -> str:
    """Return the script's URL. For a page that is safe to load again, it names the zone that was used."""
    url = "/static/mailward/time_zone.js"
    if request.method == "GET" and request.user.is_authenticated:
        return f"{url}?{urlencode({'shown': _reported(request)})}"
    return url
