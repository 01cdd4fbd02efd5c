"""Answers a post that cannot be accepted because the login has expired or changed since its page opened."""

from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

# On a page with this fragment, admin.js puts back what had been typed.
_UNSENT = "#unsent"


def previous_page(request: HttpRequest) -> str:
    """Return the path and query of the page that the request came from, or else the front page."""
    home = reverse("admin:index")
    try:
        referrer = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return home
    is_local = referrer.path.startswith("/") and url_has_allowed_host_and_scheme(referrer.path, None)
    if referrer.netloc != request.get_host() or not is_local:
        return home
    return f"{referrer.path}?{referrer.query}" if referrer.query else referrer.path


def login_expired(request: HttpRequest) -> HttpResponse:
    """Ask for a login, and then go back to the form's page. Django would go to the URL that it posts to."""
    messages.warning(request, "Your login had expired, so nothing was done. Log in, and then try again.")
    return redirect_to_login(previous_page(request) + _UNSENT, reverse("admin:login"))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Explain a failed CSRF check. Logging in again, as in another tab, outdates the token of open pages."""
    form_url = previous_page(request) + _UNSENT
    if not request.user.is_authenticated:
        form_url = redirect_to_login(form_url, reverse("admin:login")).url
    context = {"reason": reason, "form_url": form_url}
    return render(request, "mailward/outdated_page.html", context, status=403)
