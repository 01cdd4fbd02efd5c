"""Keeps a thread's status and labels in step with the mailbox: `update_thread` one way, polls the other."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import Exists, OuterRef
from django.dispatch import receiver

from email_tools.threads import thread_log, thread_state
from inboxes import keywords, labels
from inboxes.models import Folder, Inbox, Location, MailboxJob, Thread
from inboxes.signals import MailboxChanges, mailbox_changed
from inboxes.writeback import filing, flags


@contextmanager
def written_back(thread: Thread, status: str | None) -> Iterator[None]:
    """Queue the jobs for what the block does to a locked thread. `status` is the one that it sets, if any."""
    inbox = thread.inbox
    if inbox is None or not inbox.writes_back:
        yield
        return
    was_done, had = thread.status == Thread.Status.DONE, _label_keys(thread)
    yield
    mail = thread_state.received_in(thread).filter(test=False).only("thread_id").order_by("pk")
    if changed := had ^ _label_keys(thread):
        flags.queue_labels(inbox, mail, changed)
    if status == Thread.Status.DONE:
        filing.queue_archive(inbox, list(mail))
    elif status and was_done:
        filing.queue_unarchive(inbox, list(mail))
    elif status:
        # New mail has reopened the thread. Mail that a person has archived is not ours to bring back.
        archived = Location.objects.filter(message=OuterRef("pk"), archived_from__isnull=False)
        about_to_be = MailboxJob.objects.filter(message=OuterRef("pk"), kind=filing.ARCHIVE)
        filing.queue_unarchive(inbox, list(mail.filter(Exists(archived) | Exists(about_to_be))))


def _label_keys(thread: Thread) -> set[str]:
    return set(thread.labels.values_list("key", flat=True))


@receiver(mailbox_changed)
def follow_changes(inbox: Inbox, changes: MailboxChanges, **kwargs: Any) -> None:
    """Give threads the labels that people have set, and let their moves take the place of ours."""
    if not inbox.writes_back:
        return
    uids = {mail.thread_id for mail, _ in [*changes.labels_added, *changes.labels_removed]}
    for thread in thread_state.lock(uids):
        if thread.inbox_id == inbox.pk:
            _follow_labels(inbox, thread, changes)
    filing.give_way(changes)


def _follow_labels(inbox: Inbox, thread: Thread, changes: MailboxChanges) -> None:
    """Put on the thread the labels that a mail has gained, and take off those that no mail has any more."""
    # A job that is still to run will overwrite the label, and one that was cut off may have set it.
    ours = flags.labels_to_write(inbox, thread.uid)
    added, removed = (
        {key for mail, key in pairs if mail.thread_id == thread.uid and (mail.pk, key) not in ours}
        for pairs in (changes.labels_added, changes.labels_removed)
    )
    present = _label_keys(thread)
    gained, lost = added - present, (removed - added) & present
    if lost:
        # The flags of archived mail may be outdated, as after the archive was renumbered.
        read = Location.objects.filter(folder__role__in=Folder.READ_ROLES)
        for location in read.filter(message__in=thread_state.received_in(thread)):
            lost -= keywords.label_keys(inbox, location.flags)
    if gained or lost:
        before = thread_log.state_of(thread, [inbox])
        labels.add(thread, gained)
        labels.remove(thread, lost)
        thread_log.record_for_person(thread, before, thread_log.state_of(thread, [inbox]))
