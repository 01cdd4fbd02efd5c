"""The sent mail and log entries that the signed-in user may see: an admin all, and a member their own."""

from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from activity.models import Activity
from email_tools.models import OutboundMessage
from email_tools.models.outbound import IN_ADMIN
from inboxes.admin.scope import visible_inboxes
from inboxes.models import Inbox
from integrations.admin.scope import deleted_ids, ids_of, is_admin, visible_agents
from integrations.models import Agent


def visible_sent_mail(request: HttpRequest) -> QuerySet[OutboundMessage]:
    mail = OutboundMessage.objects.defer("text", "html")
    mail = mail.exclude(agent_id__in=deleted_ids(Agent)).exclude(inbox_id__in=deleted_ids(Inbox))
    if is_admin(request):
        return mail
    return mail.filter(IN_ADMIN, agent_id__in=ids_of(visible_agents(request)))


def activity_conditions(request: HttpRequest) -> list[Q]:
    """Return the conditions of which a log entry must meet one to be visible.

    A member has two: the entry is about one of their agents, or about one of their inboxes. They are kept
    apart because an index serves each of them, and none serves their OR.
    """
    if is_admin(request):
        return [Q()]
    return [
        Q(agent_id__in=ids_of(visible_agents(request))),
        Q(inbox_id__in=ids_of(visible_inboxes(request))),
    ]


def visible_activity(request: HttpRequest) -> QuerySet[Activity]:
    return Activity.objects.filter(reduce(or_, activity_conditions(request)))
