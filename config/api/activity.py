"""The route for the activity log."""

import re
from typing import Any

from django.db.models import Q, QuerySet
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from activity.models import LOG_ONLY_TYPES, TYPES, Activity
from config.api.base import ManagementViewSet
from config.api.paging import PageArguments, page
from config.provisioning.values import find_named
from email_tools.tools.arguments.base import Choice, identifier
from email_tools.tools.arguments.filters import Time
from inboxes.models import Inbox
from integrations.lib.times import iso
from integrations.models import Agent


class TimeInUrl(Time):
    """In a URL, the + of an offset such as +02:00 becomes a space unless it is escaped."""

    def run_validation(self, data: Any = empty) -> Any:
        if isinstance(data, str):
            data = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", data)
        return super().run_validation(data)


class PeriodArguments(PageArguments):
    since = TimeInUrl(required=False, help_text="From this on: a time, a date in UTC, or a span such as 12h.")
    before = TimeInUrl(required=False, help_text="Up to this, but without it. It is written like `since`.")
    agent = identifier("Only the agent of this name.", required=False)


class ActivityFilters(PeriodArguments):
    type = Choice(lambda: [*TYPES, *sorted(LOG_ONLY_TYPES)], required=False)
    inbox = identifier("Only the inbox of this name.", required=False)


class LogEntry(TypedDict):
    id: int
    type: str
    at: str
    agent: str | None
    inbox: str | None
    # The user or management key that acted, if one did.
    actor: str
    context: str
    subscriber: str
    message_id: str | None
    data: dict[str, Any]


def entries_in_period(arguments: dict[str, Any]) -> QuerySet[Activity]:
    entries = Activity.objects.all()
    if "since" in arguments:
        entries = entries.filter(at__gte=arguments["since"])
    if "before" in arguments:
        entries = entries.filter(at__lt=arguments["before"])
    return entries


def _about(kind: str, rows: QuerySet[Any], name: str) -> Q:
    """Select the entries about an agent or inbox. One that was deleted is found by the name that it had."""
    if row := find_named(rows, name):
        return Q(**{f"{kind}_id": row.pk})
    return Q(**{f"{kind}_id__isnull": False, f"data__{kind}__iexact": name})


def _describe(entries: list[Activity]) -> list[LogEntry]:
    agents = dict(Agent.objects.filter(pk__in={one.agent_id for one in entries}).values_list("pk", "name"))
    inboxes = dict(Inbox.objects.filter(pk__in={one.inbox_id for one in entries}).values_list("pk", "name"))
    return [
        {
            "id": entry.pk,
            "type": entry.type,
            "at": iso(entry.at),
            "agent": agents.get(entry.agent_id or 0, entry.data.get("agent")),
            "inbox": inboxes.get(entry.inbox_id or 0, entry.data.get("inbox")),
            "actor": entry.actor,
            "context": entry.context,
            "subscriber": entry.subscriber,
            "message_id": str(entry.mail_id) if entry.mail_id else None,
            "data": entry.data,
        }
        for entry in entries
    ]


class ActivityLog(ManagementViewSet):
    def list(self, request: Request) -> Response:
        arguments = self.query(ActivityFilters)
        entries = entries_in_period(arguments)
        if "type" in arguments:
            entries = entries.filter(type=arguments["type"])
        if "agent" in arguments:
            entries = entries.filter(_about("agent", Agent.objects.all(), arguments["agent"]))
        if "inbox" in arguments:
            entries = entries.filter(_about("inbox", Inbox.objects.all(), arguments["inbox"]))
        return page(entries, arguments, _describe)
