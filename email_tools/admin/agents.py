"""The admin page for agents. Members can view their own, and only admins can change them."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils import timezone

from activity.admin.provisioned import ProvisionedAdmin
from email_tools.admin import guard, mcp_grants
from email_tools.admin.deleting import DeletingAdmin
from email_tools.models import OutboundMessage, Tool
from email_tools.policy.guard import audiences, forgetting
from inboxes.admin.ownership import OwnershipAdmin
from inboxes.models import Inbox
from integrations.admin import markup, scope
from integrations.admin.base import Button
from integrations.admin.forms import ProvisionedForm, checkboxes
from integrations.admin.problems import Problem
from integrations.models import Agent, Approval, Guard, Integration

_APPROVED_BY: dict[str, str] = {
    Approval.NONE: "not needed",
    Approval.CONFIRM: "it confirms",
    Approval.HUMAN: "every mail",
    Approval.OUTSIDE_ALLOWLIST: "outside its allowlist",
    Approval.DRAFT: "drafts only",
}


def sending_problem(agent: Agent) -> Problem | None:
    """Return why an agent that is switched on, and has an integration, cannot send."""
    if not agent.active or agent.integration is None:
        return None
    if not agent.integration.active:
        return Problem("stopped", f"It cannot send: its integration {agent.integration} is switched off.")
    if problem := agent.integration.sending_problem():
        return Problem("failing", f"It cannot send. {problem}")
    return None


class AgentForm(ProvisionedForm):
    tools = checkboxes(Tool.objects.all())
    inboxes = checkboxes(Inbox.objects.all(), help_text="It reads the mail of these.")
    shown_when = dict.fromkeys(
        ["trusted_recipients", "trusted_hosts", "guard_idle_hours"], "guard=hold|refuse"
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # A script that was written for release 0.1 posts the form without these.
        for name in ("guard", "guard_idle_hours"):
            if self.is_bound and name in self.fields and name not in self.data:
                self.fields[name].required = False


@admin.register(Agent)
class AgentAdmin(DeletingAdmin, OwnershipAdmin, ProvisionedAdmin):
    for_members = True
    form = AgentForm
    list_display = ["name", "owner_email", "provider", "may_mail", "last_hour", "approved_by", "state"]
    search_fields = ["name", "owner_email"]
    fieldsets = [
        (
            "Agent",
            {"fields": ["name", "owner_email", "owner", "integration", "from_address", "timezone", "active"]},
        ),
        ("Reach", {"fields": ["allowlist", "hourly_limit", "approval", "tools", "inboxes"]}),
        ("Guard", {"fields": ["guard", "trusted_recipients", "trusted_hosts", "guard_idle_hours"]}),
        ("Advanced", {"fields": ["attachment_hosts", "replies_to_automated", "duplicate_window_seconds"]}),
    ]
    when_empty = "An agent is what sends and reads mail, within the limits that an admin gives it."
    panel_template = "mailward/agent.html"
    operations = ("forget_command_line",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        since = timezone.now() - timedelta(hours=1)
        mail = OutboundMessage.objects.filter(agent=OuterRef("pk"), notice=False, created_at__gt=since)
        used = Subquery(mail.values("agent").annotate(count=Count("pk")).values("count"))
        return scope.visible_agents(request).select_related("integration").annotate(used=used)

    def get_urls(self) -> list[URLPattern]:
        disconnect = self.route("disconnect/<int:grant_id>/", mcp_grants.disconnect, "disconnect")
        return [disconnect, *super().get_urls()]

    # Members can only view agents, because only an admin may decide whom an agent can mail.
    def has_add_permission(self, request: HttpRequest) -> bool:
        return scope.is_admin(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return scope.is_admin(request)

    has_delete_permission = has_change_permission

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if scope.is_admin(request):
            return self.fieldsets
        shown = ["name", "owner_email", "sender", "may_mail", "approved_by", "granted", "state"]
        return [(None, {"fields": shown})]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        newest = Integration.objects.filter(active=True).order_by("pk").last()
        return {
            "tools": Tool.objects.all(),
            "integration": newest,
            "guard": Guard.HOLD,
            "owner_email": getattr(request.user, "email", ""),
        }

    def problem(self, row: Agent) -> Problem | None:
        return sending_problem(row)

    @admin.display(description="Sends through")
    def provider(self, row: Agent) -> str:
        return row.integration.name if row.integration else "-"

    @admin.display(description="From")
    def sender(self, row: Agent) -> str:
        return row.sends_from or "-"

    @admin.display(description="May also mail")
    def may_mail(self, row: Agent) -> str:
        return "anyone" if "*" in row.allowlist else markup.short(", ".join(row.allowlist), 50) or "nobody"

    @admin.display(description="Approval")
    def approved_by(self, row: Agent) -> str:
        if row.approval == Approval.NONE and row.guard == Guard.HOLD:
            return "if the guard holds it"
        return _APPROVED_BY[row.approval]

    @admin.display(description="Tools")
    def granted(self, row: Agent) -> str:
        return ", ".join(tool.name for tool in row.tools.all()) or "none"

    @admin.display(description="Last hour")
    def last_hour(self, row: Any) -> str:
        return f"{row.used or 0} of {row.hourly_limit}"

    def panel(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        keys = row.keys.order_by("-active", "-pk")[:50] if scope.is_admin(request) else None
        return {"agent": row, "keys": keys, "reach": guard.reach(row), **mcp_grants.panel(row)}

    def buttons(self, request: HttpRequest, row: Agent) -> Iterable[Button]:
        if not (scope.is_admin(request) and row.is_guarded and audiences.of_command_line(row).exists()):
            return []
        question = "Forget what `mailward call` has read? Do this only if its model has forgotten it too."
        return [Button("forget_command_line", "Forget what the command line has read", confirm=question)]

    def may_operate(self, request: HttpRequest) -> bool:
        return scope.is_admin(request)

    def forget_command_line(self, request: HttpRequest, row: Agent) -> str:
        forgetting.forget_command_line(row, actor=scope.actor(request))
        return "The command line has forgotten what it had read as this agent."
