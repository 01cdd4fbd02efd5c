"""The admin page for schedules, and what it shares with the page for listeners."""

from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from activity import cron
from activity.admin import health
from activity.admin.provisioned import ProvisionedAdmin
from activity.models import Schedule
from integrations.admin import markup
from integrations.admin.forms import ProvisionedForm, SecretField
from integrations.admin.problems import Problem
from integrations.lib.times import get_zone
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

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return health.with_problem(super().get_queryset(request))

    def problem(self, row: Endpoint) -> Problem | None:
        return health.problem_of(row)

    def panel(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        recent = row.deliveries.order_by("-pk")[:5]
        return {
            "endpoint": row,
            "deliveries": [(markup.badge(health.delivery_state(one)), one) for one in recent],
        }


@admin.register(Schedule)
class ScheduleAdmin(EndpointAdmin):
    form = ScheduleForm
    when_empty = "A schedule sends a prompt and a run token to your application at set times."
    list_display = ["name", "in_words", "agent", "next_time", "state"]
    fields = ["name", "cron", "timezone", "agent", "prompt", "url", "new_secret", "active"]

    @admin.display(description="When")
    def in_words(self, row: Schedule) -> str:
        return cron.in_words(row.cron, row.timezone)

    @admin.display(description="Next time", ordering="next_fire_at")
    def next_time(self, row: Schedule) -> str:
        return markup.when(row.next_fire_at) if row.next_fire_at and _fires(row) else "-"

    def panel(self, request: HttpRequest, row: Schedule) -> dict[str, Any]:
        upcoming = cron.next_times(row.cron, row.timezone, timezone.now(), 3) if _fires(row) else []
        return super().panel(request, row) | {
            "in_words": self.in_words(row),
            "next_times": [_in_both_zones(time, row.timezone) for time in upcoming],
        }


def _fires(schedule: Schedule) -> bool:
    return schedule.active and schedule.agent is not None and schedule.agent.active


def _in_both_zones(time: datetime, zone: str) -> str:
    """Write a time in the viewer's zone, and in the schedule's own if it reads differently there."""
    for_viewer = markup.when(time)
    with timezone.override(get_zone(zone)):
        own = markup.when(time)
    return for_viewer if own == for_viewer else f"{for_viewer} ({own})"
