"""What the signed-in user may see. Every list, choice and panel of the admin starts from these."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from activity.models import Activity
from email_tools.models import OutboundMessage
from inboxes.models import Inbox, Message
from integrations.models import Agent


def is_admin(request: HttpRequest) -> bool:
    return bool(request.user.is_active and request.user.is_superuser)


def actor(request: HttpRequest) -> str:
    return request.user.get_username()


def _ids(rows: QuerySet[Any]) -> list[int]:
    return list(rows.order_by().values_list("pk", flat=True))


def agents(request: HttpRequest) -> QuerySet[Agent]:
    if is_admin(request):
        return Agent.objects.all()
    # Only an admin can set a user's address.
    by_address = Q(owner__isnull=True, owner_email__iexact=getattr(request.user, "email", ""))
    return Agent.objects.filter(Q(owner_id=request.user.pk) | by_address)


def inboxes(request: HttpRequest) -> QuerySet[Inbox]:
    return Inbox.objects.all() if is_admin(request) else Inbox.objects.filter(owner_id=request.user.pk)


def received(request: HttpRequest) -> QuerySet[Message]:
    rows = Message.objects.all()
    return rows if is_admin(request) else rows.filter(inbox_id__in=_ids(inboxes(request)))


def sent(request: HttpRequest) -> QuerySet[OutboundMessage]:
    rows = OutboundMessage.objects.defer("text", "html")
    return rows if is_admin(request) else rows.filter(agent_id__in=_ids(agents(request)))


def activity_parts(request: HttpRequest) -> list[Q]:
    """The user's entries are those that meet one of these. Each has an index, which both at once lack."""
    if is_admin(request):
        return [Q()]
    return [Q(agent_id__in=_ids(agents(request))), Q(inbox_id__in=_ids(inboxes(request)))]


def activity(request: HttpRequest) -> QuerySet[Activity]:
    return Activity.objects.filter(Q(*activity_parts(request), _connector=Q.OR))
