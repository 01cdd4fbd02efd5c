"""The admin page for API keys. A key is shown once, when it is issued, and revoking it is permanent."""

import json
import shlex
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from activity.admin.provisioned import ProvisionedAdmin
from email_tools.admin import guard
from email_tools.policy.guard import audiences, forgetting
from integrations.admin import markup, scope
from integrations.admin.base import Button
from integrations.admin.forms import ProvisionedForm
from integrations.admin.problems import Problem
from integrations.auth.credentials import generate_key
from integrations.models import ApiKey


def curl_command(key: str, tool: str, arguments: dict[str, str]) -> str:
    """Return a shell command that calls a tool with this key."""
    url = f"{settings.MAILWARD_PUBLIC_URL}/api/v1/tools/{tool}"
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    return shlex.join(["curl", url, *headers, "-d", json.dumps(arguments)])


def mcp_settings(key: str) -> dict[str, str]:
    """Return what MCP clients need in order to connect with this key, by its heading on the page."""
    url, bearer = f"{settings.MAILWARD_PUBLIC_URL}/mcp", f"Bearer {key}"
    server = {"type": "http", "url": url, "headers": {"Authorization": bearer}}
    return {
        "Connect Claude Code over MCP": shlex.join(
            ["claude", "mcp", "add", "--transport", "http", "mailward", url, "-H", f"Authorization: {bearer}"]
        ),
        "Connect another MCP client": json.dumps({"mcpServers": {"mailward": server}}),
    }


class KeyForm(ProvisionedForm):
    shown_when = {"allow_tools": "context=webhook"}


@admin.register(ApiKey)
class ApiKeyAdmin(ProvisionedAdmin):
    form = KeyForm
    fields = ["agent", "name", "context", "allow_tools", "issues_tokens"]
    list_display = ["name", "agent", "context", "tokens", "created_at", "state"]
    list_select_related = ["agent"]
    search_fields = ["name", "agent__name"]
    ordering = ["-active", "-pk"]
    add_label = "Issue a key"
    when_empty = "An agent needs a key to call its tools."
    operations = ("revoke", "forget")
    panel_template = "mailward/key.html"

    def problem(self, row: ApiKey) -> Problem | None:
        if not row.active:
            return Problem("revoked", "Every call with this key is refused. Issue a new one in its place.")
        if not row.agent.active:
            return Problem("stopped", "Its agent is switched off, so this key can call no tool.")
        return None

    @admin.display(description="Issues tokens")
    def tokens(self, row: ApiKey) -> str:
        return "Yes" if row.issues_tokens else "No"

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        if hasattr(obj, "mcp_grant"):  # It has only the rights that its person consented to.
            return ["agent", *ApiKey.SETTINGS]
        return ["agent"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # The row is what keeps the config file from reviving a revoked key.

    def buttons(self, request: HttpRequest, row: ApiKey) -> Iterable[Button]:
        question = "Revoke this key, and every token that it issued?"
        revoke = Button("revoke", "Revoke", "bad", question)
        if not row.agent.is_guarded:
            return [revoke] if row.active else []
        question = "Forget what this key has read? Do this only if its model has forgotten it too."
        return [Button("forget", "Forget what it has read", confirm=question), revoke] if row.active else []

    def panel(self, request: HttpRequest, row: ApiKey) -> dict[str, Any]:
        if not (row.active and row.agent.is_guarded):
            return {}
        return {"audience": guard.audience_in_words(audiences.of_key(row))}

    def forget(self, request: HttpRequest, row: ApiKey) -> str:
        forgetting.forget_key(row, actor=scope.actor(request))
        return f"The key {row.name} has forgotten what it had read."

    @transaction.atomic
    def revoke(self, request: HttpRequest, row: ApiKey) -> str:
        if ApiKey.objects.filter(pk=row.pk, active=True).update(active=False):
            self.record(request, row, {"agent": row.agent.name, "revoked": True})
        return f"The key {row.name} is revoked."

    def after_operation(self, row: ApiKey) -> str:
        return markup.page_of(row.agent)

    def save_model(self, request: HttpRequest, obj: Any, form: ProvisionedForm, change: bool) -> None:
        if change:  # Not the whole row, which may have been revoked since it was loaded.
            obj.save(update_fields=["name", *ApiKey.SETTINGS])
        else:
            obj.value = generate_key(obj)
            obj.save()

    def record(
        self, request: HttpRequest, row: ApiKey, changes: dict[str, Any], before: dict[str, Any] | None = None
    ) -> None:
        super().record(request, row, changes and {"agent": row.agent.name, **changes}, before)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        mail = {"to": "owner", "subject": "Hello", "body_text": "My first mail."}
        lines = {
            "Send a mail to the agent's owner": curl_command(obj.value, "send_email", mail),
            **mcp_settings(obj.value),
        }
        return self.render(request, "mailward/key_issued.html", obj, key=obj.value, lines=lines)
