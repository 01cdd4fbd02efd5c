"""The route that counts each agent's mail.

It counts log entries and not mails, so that retention and erasure do not change a bill.
"""

from collections import Counter
from functools import partial
from typing import Any

from django.db.models import Count, QuerySet
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from activity.models import Activity, LogQuota
from activity.quota import ENTRIES_PER_HOUR
from config.api.activity import PeriodArguments, entries_in_period
from config.api.base import ManagementViewSet
from config.api.paging import page
from config.api.records import Agents
from config.provisioning.values import find_named
from inboxes.models import Inbox
from integrations.models import Agent

_REFUSED = "email.refused"


class AgentUsage(TypedDict):
    agent: str
    sent: int
    received: int
    refused: int
    bounced: int


def _count_by(column: str, entries: QuerySet[Activity], count: Count) -> Counter[int]:
    return Counter(dict(entries.values_list(column).annotate(count=count)))


def _own_mails(entries: QuerySet[Activity]) -> Counter[int]:
    """Count mails by agent. A bounce has an entry for each recipient, and a system mail is not theirs."""
    return _count_by("agent_id", entries.exclude(data__has_key="notice"), Count("mail_id", distinct=True))


def _received(entries: QuerySet[Activity], agents: list[Agent]) -> Counter[int]:
    grants = Inbox.agents.through.objects.filter(agent__in=agents)
    in_their_inboxes = entries.filter(type="message.received", inbox_id__in=grants.values("inbox_id"))
    by_inbox, by_agent = _count_by("inbox_id", in_their_inboxes, Count("*")), Counter[int]()
    for agent_id, inbox_id in grants.values_list("agent_id", "inbox_id"):
        by_agent[agent_id] += by_inbox[inbox_id]
    return by_agent


def _refused(refusals: QuerySet[Activity]) -> Counter[int]:
    """Count refusals by agent. Those beyond the log's hourly quota count at the time it was reached."""
    counts = _count_by("agent_id", refusals, Count("*"))
    for last_logged in refusals.filter(data__has_key="more_not_logged"):
        counts[last_logged.agent_id or 0] += _left_out_after(last_logged)
    return counts


def _left_out_after(entry: Activity) -> int:
    """Return how many refusals were not logged for the rest of this entry's hour. See activity.quota."""
    code = entry.data.get("code", "")
    later = Activity.objects.filter(
        type=_REFUSED, agent_id=entry.agent_id or 0, at__gt=entry.at, data__code=code
    )
    if first_of_next_hour := later.order_by("at").first():
        return int(first_of_next_hour.data.get("earlier_not_logged", 0))
    quota = LogQuota.objects.filter(type=_REFUSED, name=entry.data.get("agent", ""), code=code).first()
    return max(quota.count_this_hour - ENTRIES_PER_HOUR - 1, 0) if quota else 0


def _usage(entries: QuerySet[Activity], agents: list[Agent]) -> list[AgentUsage]:
    theirs = entries.filter(agent__in=agents)
    sent, bounced = (_own_mails(theirs.filter(type=type)) for type in ("email.sent", "email.bounced"))
    received, refused = _received(entries, agents), _refused(theirs.filter(type=_REFUSED))
    return [
        {
            "agent": agent.name,
            "sent": sent[agent.pk],
            "received": received[agent.pk],
            "refused": refused[agent.pk],
            "bounced": bounced[agent.pk],
        }
        for agent in agents
    ]


class Usage(ManagementViewSet):
    def list(self, request: Request) -> Response:
        arguments: dict[str, Any] = self.query(PeriodArguments)
        agents = Agents().rows()
        if "agent" in arguments:
            agent = find_named(agents, arguments["agent"])
            agents = agents.filter(pk=agent.pk) if agent else agents.none()
        return page(agents, arguments, partial(_usage, entries_in_period(arguments)))
