"""The page "Connect a mailbox", which tests a login and then sets up an agent for that mailbox."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.response import TemplateResponse
from django.views.decorators.debug import sensitive_post_parameters

from email_tools.admin import keys
from email_tools.admin.connect_form import ConnectForm
from email_tools.connect import Connected, connect_mailbox
from inboxes.admin import connection_test
from inboxes.models import Inbox
from inboxes.presets import PRESETS
from integrations.admin import scope
from integrations.admin.connection_button import TEST_BUTTON
from integrations.lib.db import lock
from integrations.models import Agent, ApiKey, Integration

_LOGIN_FIELDS = (
    *("host", "security", "port", "smtp_host", "smtp_security", "smtp_port"),
    *("oauth_app", "oauth_provider", "password"),
    *("oauth_tenant", "oauth_client_id", "oauth_client_secret", "oauth_refresh_token"),
)
_RARE_FIELDS = ("name", "username", "oauth_token_url")


def may_connect(request: HttpRequest) -> bool:
    """Return whether the user may add each of the rows that the page makes."""
    pages = [admin.site.get_model_admin(model) for model in (Inbox, Integration, Agent, ApiKey)]
    return all(one.has_add_permission(request) for one in pages)


@sensitive_post_parameters()
def page(request: HttpRequest) -> HttpResponse:
    if not may_connect(request):
        raise PermissionDenied
    form = _form(request)
    # With an OAuth app there is no login yet. It is tested when someone signs in.
    signs_in_later = form.is_valid() and form.inbox.awaits_consent and TEST_BUTTON not in request.POST
    # Outside any transaction, which must not wait for a mail server.
    checks = connection_test.run(form.inbox, form.secrets) if form.is_valid() and not signs_in_later else []
    if TEST_BUTTON in request.POST:
        if request.headers.get("Accept") == "application/json":
            ok, text = connection_test.summary(checks) if checks else (False, _first_error(form))
            return JsonResponse({"ok": ok, "text": text})
    elif signs_in_later or (checks and all(check.ok for check in checks)):
        with transaction.atomic():
            # The config file and the other pages take this lock too.
            lock("apply")
            # During the test, someone may have taken the name, or the button was pressed twice.
            tested, form = form, _form(request)
            if form.is_valid():
                # The OAuth server may have replaced the typed refresh token during the test.
                form.secrets = tested.secrets
                return _connected_page(request, _connect(request, form), checks)
    return _form_page(request, form, checks)


def _form(request: HttpRequest) -> ConnectForm:
    assert isinstance(request.user, User)
    return ConnectForm(request.user, request.POST if request.method == "POST" else None)


def _first_error(form: ConnectForm) -> str:
    field = next(field for field in form if field.errors)
    return f"{field.label}: {field.errors[0]}"


def _connect(request: HttpRequest, form: ConnectForm) -> Connected:
    return connect_mailbox(
        form.inbox,
        form.secrets,
        from_address=form.cleaned_data["address"],
        owner_email=form.cleaned_data["owner_email"],
        actor=scope.actor(request),
    )


def _form_page(request: HttpRequest, form: ConnectForm, checks: list[connection_test.Check]) -> HttpResponse:
    return _render(
        request,
        "mailward/connect.html",
        form=form,
        checks=checks,
        presets=PRESETS,
        address_rows=form.rows("address", "preset"),
        login_rows=form.rows(*_LOGIN_FIELDS),
        sync_rows=form.rows("sync"),
        agent_rows=form.rows("owner_email"),
        rare_rows=form.rows(*_RARE_FIELDS),
        show_rare=any(form[name].errors or form[name].value() for name in _RARE_FIELDS),
    )


def _connected_page(
    request: HttpRequest, made: Connected, checks: list[connection_test.Check]
) -> HttpResponse:
    lines = {
        "List the mailbox's threads": keys.curl_command(made.key, "list_threads", {}),
        **keys.mcp_settings(made.key),
    }
    return _render(request, "mailward/connected.html", made=made, checks=checks, lines=lines)


def _render(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    request.current_app = admin.site.name
    common = admin.site.each_context(request) | {"title": "Connect a mailbox"}
    return TemplateResponse(request, template, common | context)
