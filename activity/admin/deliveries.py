"""The admin page for webhook deliveries."""

import json
from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from activity.admin import health
from activity.models import Listener, Schedule, WebhookDelivery
from activity.webhooks import delivery
from integrations.admin import markup
from integrations.admin.base import Button, ReadOnlyAdmin
from integrations.admin.lists import filter_among, filter_by_row
from integrations.models import Endpoint


def _link_to_endpoint(row: WebhookDelivery) -> str:
    model = Listener if Listener.objects.filter(pk=row.endpoint_id).exists() else Schedule
    return markup.link(markup.url_of(model, "change", row.endpoint_id), row.endpoint.name)


def _link_to_mail(row: WebhookDelivery) -> str:
    # By name, because their apps import this one.
    for name in ("inboxes.Message", "email_tools.OutboundMessage"):
        if mail := apps.get_model(name).objects.filter(uid=row.mail_id).only("subject").first():
            return markup.link(markup.page_of(mail), markup.short(mail.subject, 200) or "(no subject)")
    return ""


@admin.register(WebhookDelivery)
class WebhookDeliveryAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "event", "to", "state", "attempts", "answered"]
    list_filter = [
        filter_by_row("to", "endpoint_id", lambda request: Endpoint.objects.all()),
        filter_among(
            "status",
            {"retrying": health.RETRIED, **{word: Q(status=word) for word in WebhookDelivery.Status.values}},
        ),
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
        return markup.badge(health.delivery_state(row))

    @admin.display(description="Answer")
    def answered(self, row: WebhookDelivery) -> str:
        return markup.short(f"{row.answer_status or ''} {row.answer}".strip(), 60)

    def buttons(self, request: HttpRequest, row: WebhookDelivery) -> Iterable[Button]:
        return [Button("replay", "Replay", "primary")]

    def replay(self, request: HttpRequest, row: WebhookDelivery) -> str:
        delivery.replay(row)
        return "It is queued again, under the same webhook-id. Reload this page to see the answer."

    def panel(self, request: HttpRequest, row: WebhookDelivery) -> dict[str, Any]:
        stopped = f"None, while {row.endpoint.name} is switched off"
        return {
            "facts": [
                ("Status", self.state(row)),
                ("To", _link_to_endpoint(row)),
                ("URL", row.endpoint.url),
                ("Mail", row.mail_id and _link_to_mail(row)),
                ("webhook-id", f"msg_{row.webhook_id.hex}"),
                ("Attempts", row.attempts),
                ("Next attempt", stopped if row.due_at and not row.endpoint.active else row.due_at),
                ("Answered", row.answered_at),
                ("HTTP status", row.answer_status),
                ("Answer", row.answer),
                ("Body", json.dumps(row.payload, indent=2, ensure_ascii=False)),
            ]
        }
