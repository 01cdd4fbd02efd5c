"""The two pages of a sign-in: the link itself, and the one that the provider sends the browser back to."""

import logging
from urllib.parse import urlencode, urlsplit

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_safe

from inboxes.consent import flow, links
from inboxes.models import ConsentLink
from integrations import vault
from integrations.lib.errors import Refusal, UserFacingError
from integrations.lib.text import one_line

logger = logging.getLogger("mailward.consent")


@require_safe
@never_cache
def start(request: HttpRequest, token: str) -> HttpResponse:
    try:
        return HttpResponseRedirect(flow.authorization_url(links.find(vault.digest(token))))
    except links.UnusableLink as error:
        return _unusable(request, error)


@require_GET
@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    state, code = request.GET.get("state", ""), request.GET.get("code", "")
    try:
        link = flow.link_of(state)
    except links.UnusableLink as error:
        return _unusable(request, error)
    if not _may_finish(request, link):
        text = "Only the person who pressed Sign in on the inbox's page can finish, while still logged in."
        return _page(request, "The mailbox was not connected", text, status=403)
    refusal = one_line(request.GET.get("error"), 40)
    if refusal == "access_denied":
        text = "Consent was refused. If you did not refuse it, your organisation may have to allow the app."
        return _failed(request, link, "consent_refused", text)
    if refusal or not code:
        return _failed(
            request, link, "provider_error", f"The provider gave no consent ({refusal or 'no code'})."
        )
    try:
        warning = flow.finish(link, state, code)
    except links.UnusableLink as error:
        return _unusable(request, error)
    except flow.LoginFailed as error:
        return _failed(request, link, "login_failed", str(error))
    except (UserFacingError, Refusal) as error:
        return _failed(request, link, "provider_error", str(error))
    return _connected(request, link, warning)


def _may_finish(request: HttpRequest, link: ConsentLink) -> bool:
    """A member must finish their own sign-in. Only admins may have someone else connect a mailbox.

    A provider that knows the app may ask nothing. A colleague who merely opened a member's URL would then
    give that member their mailbox, and send its access token to a host that the member chose.
    """
    if not _began_in_admin(link) or request.user.get_username() == link.actor:
        return True
    return User.objects.filter(username=link.actor, is_superuser=True, is_active=True).exists()


def _connected(request: HttpRequest, link: ConsentLink, warning: str) -> HttpResponse:
    text = f"{link.inbox.username} is connected. {warning}".strip()
    if _began_in_admin(link):
        messages.add_message(request, messages.WARNING if warning else messages.SUCCESS, text)
        return HttpResponseRedirect(link.return_url)
    if link.return_url:
        return _back_to_application(link, {"warning": warning} if warning else {})
    return _page(request, "The mailbox is connected", text, "You can close this page.")


def _failed(request: HttpRequest, link: ConsentLink, cause: str, text: str) -> HttpResponse:
    logger.info("A mailbox was not connected", extra={"fields": {"inbox": link.inbox.name, "cause": cause}})
    if _began_in_admin(link):
        messages.error(request, f"The mailbox was not connected. {text}")
        return HttpResponseRedirect(link.return_url)
    if link.return_url:
        return _back_to_application(link, {"error": cause, "error_description": text})
    retry_url = flow.authorization_url(link)
    return _page(request, "The mailbox was not connected", text, retry_url=retry_url, status=400)


def _began_in_admin(link: ConsentLink) -> bool:
    """An application's `return_url` must be a whole URL, so only the Sign in button stores a path."""
    return link.return_url.startswith("/")


def _back_to_application(link: ConsentLink, result: dict[str, str]) -> HttpResponse:
    url = urlsplit(link.return_url)
    query = "&".join(filter(None, [url.query, urlencode(result)]))
    return HttpResponseRedirect(url._replace(query=query).geturl())


def _unusable(request: HttpRequest, error: links.UnusableLink) -> HttpResponse:
    return _page(request, "This link no longer works", str(error), status=410)


def _page(
    request: HttpRequest, title: str, *texts: str, retry_url: str = "", status: int = 200
) -> HttpResponse:
    context = {"title": title, "texts": texts, "retry_url": retry_url}
    return render(request, "mailward/consent_result.html", context, status=status)
