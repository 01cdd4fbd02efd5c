"""The admin page for webhook deliveries."""

import json
from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from activity.models import WebhookDelivery
from activity.webhooks import delivery
from integrations.admin import markup
from integrations.admin.base import Button, ReadOnlyAdmin
from integrations.admin.lists import filter_by
from integrations.models import Endpoint


@admin.register(WebhookDelivery)
class WebhookDeliveryAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "event", "to", "state", "attempts", "answered"]
    list_filter = [
        filter_by("to", "endpoint_id", lambda request: Endpoint.objects.values_list("pk", "name")),
        filter_by("status", "status", lambda request: WebhookDelivery.Status.choices),
    ]
    panel_template = "mailward/facts.html"
    when_empty = "No listener or schedule has sent a webhook yet."
    operations = ("replay",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[WebhookDelivery]:
        return WebhookDelivery.objects.prefetch_related("endpoint")

    def event(self, row: WebhookDelivery) -> str:
        return str(row.payload["type"])

    def to(self, row: WebhookDelivery) -> str:
        return row.endpoint.name

    def state(self, row: WebhookDelivery) -> str:
        return markup.badge(row.status)

    @admin.display(description="Answer")
    def answered(self, row: WebhookDelivery) -> str:
        return markup.short(f"{row.answer_status or ''} {row.answer}".strip(), 60)

    def buttons(self, request: HttpRequest, row: WebhookDelivery) -> Iterable[Button]:
        return [Button("replay", "Replay", "primary")]

    def replay(self, request: HttpRequest, row: WebhookDelivery) -> str:
        delivery.replay(row)
        return "It is being sent again, under the same webhook-id."

    def panel(self, request: HttpRequest, row: WebhookDelivery) -> dict[str, Any]:
        return {
            "facts": [
                ("Status", self.state(row)),
                ("To", f"{row.endpoint.name} ({row.endpoint.url})"),
                ("webhook-id", f"msg_{row.webhook_id.hex}"),
                ("Attempts", row.attempts),
                ("Next attempt", row.due_at),
                ("Answered", row.answered_at),
                ("HTTP status", row.answer_status),
                ("Answer", row.answer),
                ("Body", json.dumps(row.payload, indent=2, ensure_ascii=False)),
            ]
        }
