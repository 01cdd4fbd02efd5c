"""The labels of threads.

An inbox's `labels` setting lists the names that its threads can have. A thread stores only each name's key,
so a change of case in the setting needs no update. A label that is taken off the list is no longer shown or
found, and comes back if it is listed again.
"""

from collections.abc import Collection, Iterable

from inboxes.fields import label_key
from inboxes.models import Inbox, Thread, ThreadLabel
from integrations.lib.errors import invalid


def known(inboxes: Iterable[Inbox]) -> dict[str, str]:
    """Return the labels that these inboxes list, as names by key."""
    names: dict[str, str] = {}
    for inbox in inboxes:
        for name in inbox.labels:
            names.setdefault(label_key(name), name)
    return names


def unknown_message(name: str, inboxes: Iterable[Inbox]) -> str:
    """Say that none of these inboxes lists a label, and which labels they do list."""
    choices = ", ".join(known(inboxes).values()) or "none. The inbox's owner can add some"
    return f"{name[:100]!r} is not a label. The known labels are: {choices}."


def inboxes_listing(name: str, inboxes: list[Inbox]) -> list[Inbox]:
    """Return the inboxes that have this label on their list, or refuse the `label` argument if none has."""
    if listing := [inbox for inbox in inboxes if label_key(name) in known([inbox])]:
        return listing
    raise invalid({"label": [unknown_message(name, inboxes)]})


def of_threads(threads: Collection[Thread], inboxes: Collection[Inbox]) -> dict[int, list[str]]:
    """Return each thread's label names by its primary key, in the order of its inbox's list.

    A thread that has no inbox yet can have the labels of any of these inboxes.
    """
    listed: dict[int | None, dict[str, str]] = {inbox.pk: known([inbox]) for inbox in inboxes}
    listed[None] = known(inboxes)
    if not listed[None]:
        return {thread.pk: [] for thread in threads}
    stored = set(ThreadLabel.objects.filter(thread__in=threads).values_list("thread_id", "key"))
    return {
        thread.pk: [
            name for key, name in listed.get(thread.inbox_id, {}).items() if (thread.pk, key) in stored
        ]
        for thread in threads
    }


def add(thread: Thread, names: Iterable[str]) -> None:
    """Put labels on a locked thread. The caller has checked that they are `known`."""
    rows = [
        ThreadLabel(
            thread=thread,
            key=label_key(name),
            inbox_id=thread.inbox_id,
            last_activity_at=thread.last_activity_at,
        )
        for name in names
    ]
    ThreadLabel.objects.bulk_create(rows, ignore_conflicts=True)


def remove(thread: Thread, names: Iterable[str]) -> None:
    ThreadLabel.objects.filter(thread=thread, key__in=[label_key(name) for name in names]).delete()
