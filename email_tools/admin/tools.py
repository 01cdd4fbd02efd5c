"""The switches that bind every agent: tools, and suppressed addresses."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest

from activity.log import record_change
from email_tools.models import Suppression, Tool
from email_tools.tools.registry import TOOLS
from integrations.admin import markup, scope
from integrations.admin.base import Button, ReadOnlyAdmin
from integrations.admin.editable import EditableAdmin


class ToolPage(EditableAdmin):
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
            record_change(scope.actor(request), "tool", obj.name, {"active": obj.active})


class SuppressionPage(ReadOnlyAdmin):
    list_display = ["address", "why", "created_at"]
    search_fields = ["address"]
    panel_template = "mailward/facts.html"
    when_empty = "After a hard bounce or a complaint an address is listed here, and nobody can mail it."
    operations = ("clear",)

    @admin.display(description="Reason")
    def why(self, row: Suppression) -> str:
        return markup.short(row.reason)

    def buttons(self, request: HttpRequest, row: Suppression) -> Iterable[Button]:
        return [Button("clear", "Clear suppression", "primary")]

    def panel(self, request: HttpRequest, row: Suppression) -> dict[str, Any]:
        mail = scope.sent(request).filter(uid=row.mail_id).first() if row.mail_id else None
        cause = mail and markup.link(markup.page_of(mail), mail.subject)
        return {
            "facts": [
                ("Address", row.address),
                ("Reason", row.reason),
                ("Since", row.created_at),
                ("Mail", cause),
            ]
        }

    @transaction.atomic
    def clear(self, request: HttpRequest, row: Suppression) -> str:
        record_change(scope.actor(request), "suppression", row.address, {"cleared": True})
        row.delete()
        return (
            f"{row.address} can be mailed again. The provider may keep a list of its own: clear it there too."
        )

    def after_operation(self, row: Suppression) -> str:
        return markup.url_of(Suppression)
