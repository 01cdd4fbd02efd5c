"""Decides which listeners may receive the events of an inbox.

These are the events about its received mail, and those about replies written in it, which repeat the
subject and the sender's address. Access is checked when an event is queued, and again at each attempt.

Models are looked up by name here, because their apps import this one.
"""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db.models import Q, QuerySet

from activity.models import Activity, Listener, WebhookDelivery

Event = Activity | WebhookDelivery


class InboxAccess:
    """Checks a batch of events, with one query for each pair of listener and inbox."""

    def __init__(self, events: Iterable[Event]) -> None:
        sent_mail_ids = {event.mail_id for event in events if event.mail_id and event.inbox_id is None}
        sent_mail: QuerySet[Any] = apps.get_model("email_tools", "OutboundMessage").objects.order_by()
        replies = sent_mail.filter(uid__in=sent_mail_ids, inbox_id__isnull=False)
        self._inbox_of_reply: dict[UUID | None, int] = dict(replies.values_list("uid", "inbox_id"))
        self._checked: dict[tuple[int, int], bool] = {}

    def allows(self, listener: Listener, event: Event) -> bool:
        if event.inbox_id is not None:
            if listener.inbox_id not in (None, event.inbox_id):
                return False
            return self._has_access(listener, event.inbox_id)
        if event.mail_id in self._inbox_of_reply:
            return self._has_access(listener, self._inbox_of_reply[event.mail_id])
        return True

    def _has_access(self, listener: Listener, inbox_id: int) -> bool:
        key = (listener.pk, inbox_id)
        if key not in self._checked:
            self._checked[key] = _has_access(listener, inbox_id)
        return self._checked[key]


def relays_of(inbox_id: int | None) -> list[str]:
    """Return the inbox's `relays` setting."""
    inboxes = apps.get_model("inboxes", "Inbox").objects
    return inboxes.filter(pk=inbox_id or 0).values_list("relays", flat=True).first() or []


def _has_access(listener: Listener, inbox_id: int) -> bool:
    """A member's inbox is open only to a listener that names it, or whose agent is granted it.

    A deleted inbox may have been a member's, so it is closed too.
    """
    if listener.inbox_id == inbox_id:
        return True
    allowed = Q(owner__isnull=True) | Q(owner__is_superuser=True)
    if listener.agent_id is not None:
        allowed |= Q(agents=listener.agent_id)
    inboxes = apps.get_model("inboxes", "Inbox").objects
    return bool(inboxes.filter(allowed, pk=inbox_id).exists())
