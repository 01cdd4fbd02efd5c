"""The admin site, and who may sign in to it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.models import AbstractBaseUser
from django.core.exceptions import BadRequest, ValidationError
from django.core.paginator import InvalidPage
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from unfold.forms import AuthenticationForm
from unfold.sites import UnfoldAdminSite

from activity.log import record_change
from activity.refusals import record_failed_login
from config.admin import navigation
from config.client_address import client_address
from config.provisioning.members import GROUP
from integrations.admin import double_clicks, interrupted


def _may_enter(user: Any) -> bool:
    return bool(user.is_active and (user.is_staff or user.groups.filter(name=GROUP).exists()))


class LoginForm(AuthenticationForm):
    error_messages = {"invalid_login": "This user name and password do not match. Both are case-sensitive."}

    def clean(self) -> Any:
        try:
            return super().clean()
        except ValidationError:
            record_failed_login(self.cleaned_data["username"], client_address(self.request))
            raise

    def confirm_login_allowed(self, user: AbstractBaseUser) -> None:
        if not _may_enter(user):
            raise self.get_invalid_login_error()


class Site(UnfoldAdminSite):
    login_form = LoginForm
    index_title = "Overview"

    def has_permission(self, request: HttpRequest) -> bool:
        return _may_enter(request.user)

    def admin_view(self, view: Callable[..., HttpResponse], cacheable: bool = False) -> Any:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if "%00" in request.get_full_path():  # PostgreSQL rejects a NUL in any query.
                raise BadRequest("A URL cannot hold a NUL character.")
            try:
                return double_clicks.run_once(request, lambda: view(request, *args, **kwargs))
            except OverflowError:  # SQLite raises this for an id beyond 64 bits.
                raise BadRequest("No row has so large an id.") from None

        protected: Callable[..., HttpResponse] = super().admin_view(guarded, cacheable)

        @wraps(protected)
        def with_login(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            is_logout = request.path == reverse("admin:logout")
            if request.method == "POST" and not is_logout and not self.has_permission(request):
                return interrupted.login_expired(request)
            return protected(request, *args, **kwargs)

        return with_login

    def get_urls(self) -> list[Any]:
        # Imported late, because importing an admin page needs this site.
        from email_tools.admin import approval_queue

        return [*approval_queue.urls(), *super().get_urls()]

    def each_context(self, request: HttpRequest) -> Any:
        # Unfold renders the heading with the request alone.
        request.section = navigation.section_of(request)  # type: ignore[attr-defined]
        return super().each_context(request)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        """Log that a user changed their own password."""
        user: Any = request.user
        old_hash = user.password
        response = super().password_change(request, extra_context)
        if user.password != old_hash:
            record_change(user.get_username(), "user", user.get_username(), {"password": "changed"})
        return response

    def search(self, request: HttpRequest, extra_context: Any = None) -> Any:
        try:
            return super().search(request, extra_context)
        except InvalidPage:
            raise Http404 from None

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:index")
