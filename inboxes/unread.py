"""Tracks which mail each agent has not read yet.

An agent gets an Unread row for each new mail when it next checks its mail, and not when the mail arrives.
Storing mail therefore costs the same however many agents read the inbox, and giving an agent access to an
inbox needs no extra step. Mail with `starts_read` gets no row, unless it is marked as unread.
"""

from collections.abc import Sequence

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from inboxes.models import Inbox, Message, Unread, UnreadMark
from integrations.lib.db import lock
from integrations.models import Agent

# Code that deletes mail holds this lock, so that no Unread row is added for a mail that is being deleted.
REMOVAL = "removing mail"


def lock_state(agent: Agent) -> None:
    """Lock the agent's unread mail until commit, so that parallel calls cannot both take a mail."""
    lock(f"unread:{agent.pk}")


def catch_up(agent: Agent) -> None:
    """Add an Unread row for each mail that has arrived since the agent last checked."""
    if _inboxes_with_new_mail(agent):
        with transaction.atomic(), connection.cursor() as cursor:
            lock_state(agent)
            lock(REMOVAL, shared=True)
            for inbox_id, up_to, newest in _inboxes_with_new_mail(agent):
                # The ORM has no INSERT ... SELECT, and a first check may cover a million mails.
                cursor.execute(
                    "INSERT INTO inboxes_unread (agent_id, message_id, received_at) "
                    "SELECT %s, id, received_at FROM inboxes_message "
                    "WHERE inbox_id = %s AND id > %s AND id <= %s AND starts_read IS NULL",
                    [agent.pk, inbox_id, up_to, newest],
                )
                UnreadMark.objects.update_or_create(
                    agent=agent, inbox_id=inbox_id, defaults={"up_to": newest}
                )


def newest_message_id() -> Subquery:
    """Return an annotation for `Inbox`: the id of the mail that it stored last, or null if it has none."""
    # Match the inbox as a range. With `=`, PostgreSQL may scan back through the mail of every other inbox.
    in_inbox = Message.objects.filter(inbox__gte=OuterRef("pk"), inbox__lte=OuterRef("pk"))
    return Subquery(in_inbox.order_by("-inbox_id", "-pk").values("pk")[:1])


def _inboxes_with_new_mail(agent: Agent) -> list[tuple[int, int, int]]:
    """Return (inbox id, last message id that the agent caught up to, newest message id) for each."""
    position = UnreadMark.objects.filter(agent=agent, inbox=OuterRef("pk"))
    inboxes = Inbox.objects.filter(agents=agent).annotate(
        newest=newest_message_id(),
        up_to=Coalesce(
            Subquery(position.values("up_to")), 0, output_field=UnreadMark._meta.get_field("up_to")
        ),
    )
    rows = inboxes.order_by().values_list("pk", "up_to", "newest")
    return [(pk, up_to, newest) for pk, up_to, newest in rows if newest and newest > up_to]


def mark_read(agent: Agent, messages: Sequence[Message]) -> None:
    catch_up(agent)
    Unread.objects.filter(agent=agent, message__in=messages).delete()


def mark_read_for_all(messages: QuerySet[Message]) -> None:
    """Make mail read for every agent, also for those that are granted its inbox later."""
    lock(REMOVAL)  # Otherwise a `catch_up` that is under way could still add a row.
    messages.filter(starts_read=None).update(starts_read=True)
    Unread.objects.filter(message__in=messages).delete()


def mark_unread(agent: Agent, messages: QuerySet[Message]) -> None:
    """Make mail unread again. The caller must lock its thread, so that it is not deleted meanwhile."""
    # Mail that the agent has not caught up to is unread anyway, and `catch_up` will add its row.
    position = UnreadMark.objects.filter(agent=agent, inbox=OuterRef("inbox_id"))
    needing_row = messages.filter(direction=None).filter(
        Q(pk__lte=Subquery(position.values("up_to"))) | Q(starts_read=True)
    )
    rows = [
        Unread(agent=agent, message_id=pk, received_at=received_at)
        for pk, received_at in needing_row.values_list("pk", "received_at")
    ]
    Unread.objects.bulk_create(rows, ignore_conflicts=True)


def is_unread(agent: Agent) -> Q:
    """Return a filter for `Message` that matches the agent's unread mail, and needs no `catch_up`."""
    has_row = Unread.objects.filter(agent=agent, message=OuterRef("pk"))
    caught_up = UnreadMark.objects.filter(agent=agent, inbox=OuterRef("inbox_id"), up_to__gte=OuterRef("pk"))
    return Q(Exists(has_row)) | (Q(starts_read=None) & ~Q(Exists(caught_up)))
