"""Each agent's unread mail.

An agent is given a row for each new mail when it next looks, so storing mail costs the same
however many agents read the inbox, and a new grant needs no step of its own.
"""

from collections.abc import Sequence

from django.db import connection, transaction
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from inboxes.models import Inbox, Message, Unread, UnreadMark
from integrations.lib.db import lock
from integrations.models import Agent

# Whoever deletes mail holds this lock, so that no row is made for a mail that is going.
REMOVAL = "removing mail"


def lock_state(agent: Agent) -> None:
    """Until this transaction ends, no other call changes what the agent has read."""
    lock(f"unread:{agent.pk}")


def catch_up(agent: Agent) -> None:
    if _behind(agent):
        with transaction.atomic(), connection.cursor() as cursor:
            lock_state(agent)
            lock(REMOVAL, shared=True)
            for inbox_id, up_to, newest in _behind(agent):
                cursor.execute(
                    "INSERT INTO inboxes_unread (agent_id, message_id) "
                    "SELECT %s, id FROM inboxes_message WHERE inbox_id = %s AND id > %s AND id <= %s",
                    [agent.pk, inbox_id, up_to, newest],
                )
                UnreadMark.objects.update_or_create(
                    agent=agent, inbox_id=inbox_id, defaults={"up_to": newest}
                )


def _behind(agent: Agent) -> list[tuple[int, int, int]]:
    # As a range, or PostgreSQL may walk back through the mail of every other inbox.
    held = Message.objects.filter(inbox__gte=OuterRef("pk"), inbox__lte=OuterRef("pk"))
    mark = UnreadMark.objects.filter(agent=agent, inbox=OuterRef("pk"))
    inboxes = Inbox.objects.filter(agents=agent).annotate(
        newest=Subquery(held.order_by("-inbox_id", "-pk").values("pk")[:1]),
        up_to=Coalesce(Subquery(mark.values("up_to")), 0, output_field=UnreadMark._meta.get_field("up_to")),
    )
    rows = inboxes.order_by().values_list("pk", "up_to", "newest")
    return [(pk, up_to, newest) for pk, up_to, newest in rows if newest and newest > up_to]


def newest_first(messages: QuerySet[Message], agent: Agent) -> QuerySet[Message]:
    """Those that the agent has not read, as of its last `catch_up`."""
    return messages.filter(unread__agent=agent).order_by(F("unread__message_id").desc())


def mark_read(agent: Agent, messages: Sequence[Message]) -> None:
    catch_up(agent)
    Unread.objects.filter(agent=agent, message__in=messages).delete()
