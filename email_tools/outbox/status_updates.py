"""Changes to mail, written together with their timeline events and activity entries."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from activity.log import Entry, record_all
from activity.models import Activity
from email_tools.models import DeliveryEvent, OutboundMessage


def entry_for(message: OutboundMessage, word: str, *, actor: str = "", **more: str) -> Entry:
    data = {
        "message_id": str(message.uid),
        "thread_id": str(message.thread_id),
        "agent": message.agent.name,
        "from": message.sender,
        "to": message.to,
        "subject": message.subject,
        **({"notice": True} if message.notice else {}),
        **{name: value for name, value in more.items() if value},
    }
    return Entry(
        Activity(
            type=f"email.{word}",
            agent_id=message.agent_id,
            context=message.context,
            subscriber=message.subscriber,
            actor=actor,
            mail_id=message.uid,
            data=data,
        )
    )


class StatusUpdates:
    """Every mail that it changes must be locked by the current transaction."""

    def __init__(self) -> None:
        self._changes: dict[int, dict[str, object]] = {}
        self._events: list[DeliveryEvent] = []
        self._entries: list[Entry] = []

    @staticmethod
    def lock(messages: QuerySet[OutboundMessage]) -> list[OutboundMessage]:
        rows = messages.select_for_update(of=["self"]).defer("text", "html").order_by("pk")
        return list(rows.prefetch_related("agent"))

    def change(self, message: OutboundMessage, **changes: object) -> None:
        for name, value in changes.items():
            setattr(message, name, value)
        self._changes.setdefault(message.pk, {}).update(changes)

    def event(
        self,
        message: OutboundMessage,
        type: str,
        detail: str = "",
        *,
        recipient: str = "",
        at: datetime | None = None,
        key: str = "",
    ) -> None:
        self._events.append(
            DeliveryEvent(
                message_id=message.pk,
                type=type,
                detail=detail,
                recipient=recipient,
                at=at or timezone.now(),
                key=key,
            )
        )

    def log(self, message: OutboundMessage, word: str, *, actor: str = "", **more: str) -> None:
        self._entries.append(entry_for(message, word, actor=actor, **more))

    def end(
        self,
        message: OutboundMessage,
        status: str,
        reason: str,
        *,
        due_at: datetime | None = None,
        actor: str = "",
    ) -> None:
        """The mail is failed, cancelled or unknown: no worker will send it."""
        self.change(message, status=status, reason=reason, due_at=due_at, lease=None)
        self.event(message, status, reason)
        self.log(message, status, actor=actor, detail=reason)

    def _write(self) -> None:
        for pk, changes in self._changes.items():
            OutboundMessage.objects.filter(pk=pk).update(**changes)
        DeliveryEvent.objects.bulk_create(self._events)
        record_all(self._entries)


@contextmanager
def writing() -> Iterator[StatusUpdates]:
    with transaction.atomic():
        journal = StatusUpdates()
        yield journal
        journal._write()
