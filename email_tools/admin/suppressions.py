"""The admin page for suppressed addresses, which no agent may mail."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest

from activity.log import record_change
from email_tools.admin.scope import visible_sent_mail
from email_tools.models import Suppression
from integrations.admin import markup, scope
from integrations.admin.base import Button, ReadOnlyAdmin


@admin.register(Suppression)
class SuppressionAdmin(ReadOnlyAdmin):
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
        mail = visible_sent_mail(request).filter(uid=row.mail_id).first() if row.mail_id else None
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
