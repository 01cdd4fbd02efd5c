"""The button "Sign in with Google" or "Sign in with Microsoft" on an inbox's page."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.urls import URLPattern

from inboxes.consent import flow, links
from inboxes.models import Inbox
from integrations.admin import markup, scope
from integrations.admin.base import BaseAdmin
from integrations.lib.errors import UserFacingError


class SignInAdmin(BaseAdmin):
    """Unlike the buttons in `operations`, this one leads to another site."""

    def get_urls(self) -> list[URLPattern]:
        return [self.route("sign-in/", self._sign_in, "sign_in"), *super().get_urls()]

    def row_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return super().row_context(request, row) | {"may_sign_in": self.may_operate(request)}

    def _sign_in(self, request: HttpRequest, row: Inbox) -> HttpResponse:
        if request.method != "POST":
            return HttpResponseNotAllowed(["POST"])
        if not self.may_operate(request):
            raise PermissionDenied
        try:
            link = links.create_for_admin(row, actor=scope.actor(request), page=markup.page_of(row))
        except UserFacingError as error:
            messages.error(request, str(error))
            return redirect(markup.page_of(row))
        return redirect(flow.authorization_url(link))
