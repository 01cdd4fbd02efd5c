"""Which listeners may hear of an inbox. Checked when an event is queued, and again at each attempt."""

from django.apps import apps
from django.db.models import Q

from activity.models import Listener


def may_receive(listener: Listener, inbox_id: int) -> bool:
    """A member's inbox is heard only by a listener that names it, or whose agent is granted it."""
    if listener.inbox_id is not None:
        return listener.inbox_id == inbox_id
    allowed = Q(owner__isnull=True) | Q(owner__is_superuser=True)
    if listener.agent_id is not None:
        allowed |= Q(agents=listener.agent_id)
    # Looked up by name, because the inboxes app imports this one.
    inboxes = apps.get_model("inboxes", "Inbox").objects
    return bool(inboxes.filter(allowed, pk=inbox_id).exists())
