"""Closes, reopens and labels a thread, for the tool update_thread and for a person in the admin."""

from collections.abc import Collection

from django.db import transaction

from email_tools.threads import thread_coverage, thread_log, thread_state
from email_tools.writeback.threads import written_back
from inboxes import labels, order
from inboxes.fields import label_key
from inboxes.models import Inbox, Thread
from integrations.lib.errors import UserFacingError


def apply(
    thread: Thread, *, status: str | None, add_labels: Collection[str], remove_labels: Collection[str]
) -> None:
    """Change a locked thread, and queue the same change for its mailbox. The labels must be known ones."""
    with written_back(thread, status):
        if status:
            thread_state.set_done(thread, status == Thread.Status.DONE)
        labels.remove(thread, remove_labels)
        labels.add(thread, add_labels)


def apply_for_person(
    thread: Thread,
    inboxes: Collection[Inbox],
    *,
    actor: str,
    status: str | None = None,
    add_labels: Collection[str] = (),
    remove_labels: Collection[str] = (),
    seen_mail_id: int | None = None,
) -> Thread | None:
    """Change a thread and log who did. Return it as it is now, or None if it was like that already.

    `inboxes` are those whose labels the person may use. With `seen_mail_id`, which is the newest received
    mail that they saw or else 0, the change is refused if human mail has arrived since.
    """
    for name in [*add_labels, *remove_labels]:
        if label_key(name) not in labels.known(inboxes):
            raise UserFacingError(labels.unknown_message(name, inboxes))
    with transaction.atomic():
        locked = next((one for one in thread_state.lock([thread.uid]) if one.pk == thread.pk), None)
        if locked is None:
            raise UserFacingError("This thread has been deleted.")
        if seen_mail_id is not None:
            human = thread_state.received_in(locked).filter(thread_coverage.HUMAN)
            if human.filter(order.later_than(seen_mail_id)).exists():
                raise UserFacingError("New mail arrived after you opened this page. Read it first.")

        before = thread_log.state_of(locked, inboxes)
        apply(locked, status=status, add_labels=add_labels, remove_labels=remove_labels)
        after = thread_log.state_of(locked, inboxes)
        if after == before:
            return None
        thread_log.record_for_person(locked, before, after, actor=actor)
    return locked
