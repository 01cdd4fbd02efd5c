"""Listeners, schedules, and the posts made to them."""

import json
from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold import widgets

from activity.models import EndpointHealth, WebhookDelivery
from activity.webhooks import delivery
from config.provisioning.tables import TABLES
from inboxes.models import Inbox
from integrations.admin import markup
from integrations.admin.base import Button, ReadOnlyAdmin
from integrations.admin.forms import ProvisionedForm, SecretField
from integrations.admin.lists import filter_by
from integrations.admin.provisioned import ProvisionedAdmin
from integrations.models import Endpoint


class EndpointForm(ProvisionedForm):
    new_secret = SecretField(
        "Signing secret", "Your application checks each post with it. It is never shown again."
    )
    new_secret.widget.attrs["data-generate"] = "whsec_"


class ScheduleForm(EndpointForm):
    table = TABLES["schedules"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["agent"].required = True
        self.fields["prompt"].widget.attrs["rows"] = 4


class ListenerForm(EndpointForm):
    table = TABLES["listeners"]
    inbox_id = forms.TypedChoiceField(
        label="Inbox", coerce=int, empty_value=None, required=False, widget=widgets.UnfoldAdminSelectWidget
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        choices: dict[Any, str] = {
            "": "Every inbox (a member's only if the agent is granted it)",
            **dict(Inbox.objects.values_list("pk", "name")),
        }
        if self.instance.inbox_id:  # Or a save would widen it to every inbox.
            choices.setdefault(self.instance.inbox_id, "A deleted inbox")
        self.fields["inbox_id"].choices = list(choices.items())  # type: ignore[attr-defined]


class EndpointPage(ProvisionedAdmin):
    panel_template = "mailward/endpoint.html"
    list_select_related = ["agent"]

    def panel(self, request: HttpRequest, row: Endpoint) -> dict[str, Any]:
        recent = row.deliveries.order_by("-pk")[:5]
        return {
            "endpoint": row,
            "health": EndpointHealth.objects.filter(endpoint_id=row.pk).first(),
            "deliveries": [(markup.badge(one.status), one) for one in recent],
        }


class ListenerPage(EndpointPage):
    form = ListenerForm
    when_empty = "A listener posts to your application when mail arrives, or something else happens."
    list_display = ["name", "event", "url", "agent", "state"]
    fieldsets = [
        ("Listener", {"fields": ["name", "event", "url", "new_secret", "active"]}),
        (
            "Filters",
            {"fields": ["inbox_id", "senders", "subject_contains", "include_automated", "include_backfill"]},
        ),
        ("Run token", {"fields": ["agent", "allow_tools", "verified_only", "trust_reply_to"]}),
    ]


class SchedulePage(EndpointPage):
    form = ScheduleForm
    when_empty = "A schedule posts a prompt and a run token to your application at set times."
    list_display = ["name", "cron", "timezone", "agent", "next_fire_at", "state"]
    fields = ["name", "cron", "timezone", "agent", "prompt", "url", "new_secret", "active"]


class DeliveryPage(ReadOnlyAdmin):
    list_display = ["created_at", "event", "to", "state", "attempts", "answered"]
    list_filter = [
        filter_by("to", "endpoint_id", lambda request: Endpoint.objects.values_list("pk", "name")),
        filter_by("status", "status", lambda request: WebhookDelivery.Status.choices),
    ]
    panel_template = "mailward/facts.html"
    when_empty = "No listener or schedule has posted anything yet."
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
        return "It is being posted again, under the same webhook-id."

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
