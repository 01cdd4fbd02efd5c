"""Writes changes to mail in one transaction with their timeline events and activity log entries.

The timeline is a mail's own history, which `check_email_status` shows. The activity log covers the whole
installation, and feeds outgoing webhooks.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from activity.log import Entry, record_all
from activity.models import Activity
from email_tools.models import DeliveryEvent, OutboundMessage
from email_tools.threads import thread_coverage, thread_state
from email_tools.writeback import sent
from integrations.lib import plain_sql


def activity_entry(message: OutboundMessage, event_name: str, *, actor: str = "", **extra: str) -> Entry:
    """Build the unsaved log entry `email.<event_name>`. Values in `extra` are added unless they are empty."""
    data = {
        "message_id": str(message.uid),
        "thread_id": str(message.thread_id),
        "agent": message.agent.name,
        "from": message.sender,
        "to": message.to_header,
        "subject": message.subject,
        **({"cc": ", ".join(message.cc)} if message.cc else {}),
        **({"bcc": ", ".join(message.bcc)} if message.bcc else {}),
        **({"notice": True} if message.is_system else {}),
        **{name: value for name, value in extra.items() if value},
    }
    return Entry(
        Activity(
            type=f"email.{event_name}",
            agent_id=message.agent_id,
            context=message.context,
            subscriber=message.subscriber,
            actor=actor,
            mail_id=message.uid,
            data=data,
        )
    )


class StatusUpdates:
    """Collects changes, events and log entries, so that a batch of mail needs few queries.

    Get one from `status_transaction`. Every mail that it changes must be locked by that transaction.
    """

    def __init__(self) -> None:
        self._changes: dict[int, dict[str, object]] = {}
        self._messages: dict[int, OutboundMessage] = {}
        self._events: list[DeliveryEvent] = []
        self._entries: list[Entry] = []

    @staticmethod
    def lock(messages: QuerySet[OutboundMessage]) -> list[OutboundMessage]:
        """Lock and return the mails, without their bodies. Locking in id order avoids deadlocks."""
        rows = messages.select_for_update(of=["self"]).defer("text", "html").order_by("pk")
        return list(rows.prefetch_related("agent"))

    def change(self, message: OutboundMessage, **changes: object) -> None:
        """Set fields on the instance now, and in the database when the block ends."""
        for name, value in changes.items():
            setattr(message, name, value)
        self._changes.setdefault(message.pk, {}).update(changes)
        self._messages[message.pk] = message

    def event(
        self,
        message: OutboundMessage,
        type: str,
        detail: str = "",
        *,
        recipient: str = "",
        at: datetime | None = None,
        key: str = "",
        actor: str | None = None,
    ) -> None:
        """Add an event to the mail's timeline."""
        self._events.append(
            DeliveryEvent(
                message_id=message.pk,
                type=type,
                detail=detail,
                recipient=recipient,
                at=at or timezone.now(),
                key=key,
                actor=actor,
            )
        )

    def log(self, message: OutboundMessage, event_name: str, *, actor: str = "", **extra: str) -> None:
        """Add `email.<event_name>` to the activity log."""
        self._entries.append(activity_entry(message, event_name, actor=actor, **extra))

    def end(
        self,
        message: OutboundMessage,
        status: str,
        reason: str,
        *,
        due_at: datetime | None = None,
        actor: str = "",
    ) -> None:
        """End the mail as failed, cancelled or unknown, so that no worker will send it.

        `due_at` schedules a look-up at the provider.
        """
        self.change(message, status=status, reason=reason, due_at=due_at, lease=None)
        self.event(message, status, reason)
        self.log(message, status, actor=actor, detail=reason)

    def save(self) -> None:
        # Every change of status passes through here, so no path can forget to update the mail's thread.
        messages = self._messages.values()
        flipped = [mail for mail in messages if thread_coverage.is_withdrawn(mail) != bool(mail.withdrawn)]
        for message in flipped:
            self.change(message, withdrawn=None if message.withdrawn else True)
        by_changed_fields = defaultdict(list)
        for pk, changes in self._changes.items():
            by_changed_fields[tuple(changes)].append(self._messages[pk])
        for names, changed in by_changed_fields.items():
            plain_sql.update(changed, names)
        if flipped:
            thread_state.recount(flipped)
        sent.queue_for(
            [self._messages[pk] for pk, changes in self._changes.items() if changes.get("sent_at")]
        )
        plain_sql.insert(self._events)
        record_all(self._entries)


@contextmanager
def status_transaction(*, savepoint: bool = True) -> Iterator[StatusUpdates]:
    """Open a transaction, and save what the block has collected just before it commits."""
    with transaction.atomic(savepoint=savepoint):
        updates = StatusUpdates()
        yield updates
        updates.save()
