"""The admin page for tools, where a tool can be switched off for every agent at once."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from activity.log import record_change
from email_tools.models import Tool
from email_tools.tools.registry import TOOLS
from integrations.admin import scope
from integrations.admin.editable import EditableAdmin


@admin.register(Tool)
class ToolAdmin(EditableAdmin):
    list_display = ["name", "purpose", "active"]
    list_editable = ["active"]
    fields = ["name", "purpose", "active"]
    readonly_fields = ["name", "purpose"]

    @admin.display(description="What it does")
    def purpose(self, row: Tool) -> str:
        return TOOLS[row.name].title if row.name in TOOLS else ""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Tool, form: Any, change: bool) -> None:
        obj.save()
        if form.has_changed():
            record_change(
                scope.actor(request),
                "tool",
                obj.name,
                {"active": obj.active},
                before={"active": form.initial["active"]},
            )
