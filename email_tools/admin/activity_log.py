"""The admin page for the activity log. It is in this app because entries link to sent mail."""

import json
from functools import reduce
from operator import or_
from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest

from activity.models import (
    HISTORY_FAILED,
    HISTORY_IMPORTED,
    IDLE_FAILED,
    SETTINGS_CHANGED,
    THREAD_CLAIMED,
    TYPES,
    WRITE_FAILED,
    Activity,
)
from email_tools.admin.filters import by_agent, by_inbox
from email_tools.admin.scope import activity_conditions, visible_activity
from email_tools.models import OutboundMessage
from inboxes.models import Message
from integrations.admin import markup, scope
from integrations.admin.base import ReadOnlyAdmin
from integrations.admin.lists import RestrictedChangeList, filter_by
from integrations.models import Context


def _types(request: HttpRequest) -> list[tuple[str, str]]:
    names = [*TYPES, THREAD_CLAIMED, IDLE_FAILED, WRITE_FAILED, HISTORY_IMPORTED, HISTORY_FAILED]
    names += [SETTINGS_CHANGED] * scope.is_admin(request)
    return [(name, name) for name in names]


def _with_mail(entries: QuerySet[Activity]) -> QuerySet[Activity]:
    return entries.annotate(
        sent_pk=Subquery(OutboundMessage.objects.filter(uid=OuterRef("mail_id")).values("pk")),
        received_pk=Subquery(Message.objects.filter(uid=OuterRef("mail_id")).values("pk")),
    )


class MemberChangeList(RestrictedChangeList):
    """A member's log. It merges the newest entries of their agents and of their inboxes."""

    def _parts(self, request: HttpRequest) -> list[Q]:
        """Choose the conditions that can match the filters. An entry is about an agent or an inbox, and
        searching the wrong kind would scan all its entries.
        """
        of_agents, of_inboxes = activity_conditions(request)
        type = request.GET.get("type", "")
        if "inbox" in request.GET or type.startswith(("message.", "inbox.", THREAD_CLAIMED)):
            return [of_inboxes]
        if type or "agent" in request.GET or "context" in request.GET:
            return [of_agents]
        return [of_agents, of_inboxes]

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Activity]:
        """Only the newest of each part can be on the page, so only those are sorted."""
        self.root_queryset = Activity.objects.all()
        wanted = super().get_queryset(request, exclude_parameters)
        limit = min(max(self.page_num, 1), 10**9) * self.list_per_page
        newest = [Q(pk__in=wanted.filter(part).values("pk")[:limit]) for part in self._parts(request)]
        ordering = self.get_ordering(request, self.root_queryset)
        return _with_mail(Activity.objects.filter(reduce(or_, newest))).order_by(*ordering)


@admin.register(Activity)
class ActivityAdmin(ReadOnlyAdmin):
    for_members = True
    list_display = ["at", "kind", "who", "context", "what"]
    list_filter = [
        filter_by("type", "type", _types),
        by_agent,
        by_inbox,
        filter_by("context", "context", lambda request: Context.choices),
    ]
    when_empty = "Whatever an agent sends, receives or is refused will be listed here."
    panel_template = "mailward/facts.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Activity]:
        return _with_mail(visible_activity(request))

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[RestrictedChangeList]:
        return RestrictedChangeList if scope.is_admin(request) else MemberChangeList

    def get_ordering(self, request: HttpRequest) -> list[str]:
        return ["-at", "-pk"] if "type" in request.GET else ["-pk"]  # An index serves either order.

    @admin.display(description="Type")
    def kind(self, row: Activity) -> str:
        return markup.badge(row.type)

    @admin.display(description="Who")
    def who(self, row: Activity) -> str:
        return row.actor or row.data.get("agent") or row.data.get("inbox") or "-"

    @admin.display(description="What")
    def what(self, row: Any) -> str:
        data = row.data
        if row.type == SETTINGS_CHANGED:
            return markup.short(f"{data['kind']} {data['name']}: {', '.join(data['changes'])}", 90)
        if data.get("erased"):
            return "(deleted)"
        words = next(
            (data[name] for name in ("subject", "detail", "error", "schedule") if data.get(name)), "-"
        )
        for model, pk in ((OutboundMessage, row.sent_pk), (Message, row.received_pk)):
            if pk:
                return markup.link(markup.url_of(model, "change", pk), markup.short(words, 90))
        return markup.short(words, 90)

    def panel(self, request: HttpRequest, row: Activity) -> dict[str, Any]:
        data = {name: value for name, value in row.data.items() if name != "changes"} | row.data.get(
            "changes", {}
        )
        return {
            "facts": [
                ("Type", self.kind(row)),
                ("Time", row.at),
                ("What", "" if row.type == SETTINGS_CHANGED else self.what(row)),
                ("By", row.actor),
                ("Context", row.context),
                ("Subscriber", row.subscriber),
                *(
                    (
                        name.replace("_", " ").capitalize(),
                        value if isinstance(value, str) else json.dumps(value),
                    )
                    for name, value in data.items()
                ),
            ]
        }
