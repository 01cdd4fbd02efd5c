"""Who is signed in to the admin, and which agents they may see.

An admin (a superuser) sees everything. A member sees only what they own. Each app has a `scope` module with
a `visible_...` function for its models, and every list, choice and panel starts from one of these, so that
ownership is checked in one place.
"""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from integrations.models import Agent
from integrations.models.deletable import Deletable


def is_admin(request: HttpRequest) -> bool:
    return bool(request.user.is_active and request.user.is_superuser)


def actor(request: HttpRequest) -> str:
    """Return the name under which this user's actions appear in the activity log."""
    return request.user.get_username()


def ids_of(rows: QuerySet[Any]) -> list[int]:
    """Load the primary keys, for a filter on a large table that should not contain a subquery."""
    return list(rows.order_by().values_list("pk", flat=True))


def deleted_ids(model: type[Deletable]) -> list[int]:
    """Return the ids of the deleted rows whose mail a worker is still removing."""
    return ids_of(model.with_deleted.exclude(deleted_at=None))


def visible_agents(request: HttpRequest) -> QuerySet[Agent]:
    """A member sees the agents that they own, and ownerless agents whose `owner_email` is their address."""
    if is_admin(request):
        return Agent.objects.all()
    # A member cannot claim an agent this way, because only an admin can set a user's address.
    by_address = Q(owner__isnull=True, owner_email__iexact=getattr(request.user, "email", ""))
    return Agent.objects.filter(Q(owner_id=request.user.pk) | by_address)
