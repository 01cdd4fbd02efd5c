"""The admin page for schedules, and what it shares with the page for listeners."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from activity.admin.provisioned import ProvisionedAdmin
from activity.models import EndpointHealth, Schedule
from integrations.admin import markup
from integrations.admin.forms import ProvisionedForm, SecretField
from integrations.models import Endpoint


class EndpointForm(ProvisionedForm):
    new_secret = SecretField(
        "Signing secret", "Your application verifies each webhook with it. It is never shown again."
    )
    new_secret.widget.attrs["data-generate"] = "whsec_"


class ScheduleForm(EndpointForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["agent"].required = True
        self.fields["prompt"].widget.attrs["rows"] = 4


class EndpointAdmin(ProvisionedAdmin):
    panel_template = "mailward/endpoint.html"
    list_select_related = ["agent"]

    def panel(self, request: HttpRequest, row: Endpoint) -> dict[str, Any]:
        recent = row.deliveries.order_by("-pk")[:5]
        return {
            "endpoint": row,
            "health": EndpointHealth.objects.filter(endpoint_id=row.pk).first(),
            "deliveries": [(markup.badge(one.status), one) for one in recent],
        }


@admin.register(Schedule)
class ScheduleAdmin(EndpointAdmin):
    form = ScheduleForm
    when_empty = "A schedule sends a prompt and a run token to your application at set times."
    list_display = ["name", "cron", "timezone", "agent", "next_fire_at", "state"]
    fields = ["name", "cron", "timezone", "agent", "prompt", "url", "new_secret", "active"]
