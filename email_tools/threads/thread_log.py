"""Writes the `thread.updated` entries of the activity log, for agents and for people."""

from collections.abc import Collection
from typing import Any, TypedDict

from activity.log import record
from inboxes import labels
from inboxes.models import Inbox, Thread
from integrations.auth.credentials import Caller


class State(TypedDict):
    status: str
    labels: list[str]


def state_of(thread: Thread, inboxes: Collection[Inbox]) -> State:
    """Return the thread's status, and those of its labels that these inboxes list."""
    return {"status": thread.status, "labels": labels.of_threads([thread], inboxes)[thread.pk]}


def record_for_agent(thread: Thread, before: State, after: State, caller: Caller) -> None:
    record(
        "thread.updated",
        agent=caller.agent,
        context=caller.context,
        subscriber=caller.subscriber,
        inbox_id=thread.inbox_id,
        data=_data(thread, before, after) | {"agent": caller.agent.name},
    )


def record_for_person(thread: Thread, before: State, after: State, *, actor: str = "") -> None:
    """`actor` is the user in the admin. It is empty for a change in the mailbox."""
    record(
        "thread.updated",
        actor=actor,
        agent=thread.agent,
        inbox_id=thread.inbox_id,
        data=_data(thread, before, after) | {"by": "person"},
    )


def _data(thread: Thread, before: State, after: State) -> dict[str, Any]:
    inbox = thread.inbox.name if thread.inbox else None
    return {"thread_id": str(thread.uid), "inbox": inbox, **after, "before": before}
