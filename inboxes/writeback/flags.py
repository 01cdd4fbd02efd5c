"""The jobs that set flags on a stored mail, and that give it its thread's labels.

They only add or remove single flags, so they are safe to repeat and leave a person's flags alone.
"""

from collections.abc import Collection, Iterable, Iterator
from uuid import UUID

from django.db import transaction

from inboxes import keywords
from inboxes.imap.writing import ANSWERED, SEEN, WritableFolder, has_flag
from inboxes.models import Folder, Inbox, Location, MailboxJob, Message, ThreadLabel
from inboxes.writeback import jobs
from inboxes.writeback.finding import Finder
from inboxes.writeback.mailbox import Mailbox

MARK_ANSWERED, SET_LABELS = "mark_answered", "set_labels"


def queue_answered(inbox: Inbox, message: Message) -> None:
    jobs.queue(inbox, MARK_ANSWERED, order_key=message.thread_id, message=message)


def queue_labels(inbox: Inbox, messages: Iterable[Message], keys: Collection[str]) -> None:
    """Queue a job for each mail of a thread on which the labels with these keys have changed."""
    unsaved = [
        MailboxJob(kind=SET_LABELS, order_key=one.thread_id, message=one, arguments={"labels": sorted(keys)})
        for one in messages
    ]
    jobs.queue_all(inbox, unsaved)


def labels_to_write(inbox: Inbox, thread_id: UUID) -> set[tuple[int | None, str]]:
    """Return the labels that are still to be written in a thread, as pairs of a mail's id and a key."""
    waiting = MailboxJob.objects.filter(inbox=inbox, kind=SET_LABELS, order_key=thread_id).exclude(
        due_at=None
    )
    return {(job.message_id, key) for job in waiting for key in job.arguments["labels"]}


@jobs.handler(MARK_ANSWERED, "Mark a mail as answered")
def mark_answered(job: MailboxJob, mailbox: Mailbox) -> None:
    message = jobs.message_of(job)
    for folder, uid in _copies(mailbox, message):
        mailbox.confirm(job)
        folder.store(uid, [ANSWERED, SEEN])
        record(mailbox, message, folder, uid, [ANSWERED, SEEN])


@jobs.handler(SET_LABELS, "Change a mail's labels")
def set_labels(job: MailboxJob, mailbox: Mailbox) -> None:
    """Write the labels as the thread has them now, so that a late retry cannot undo a newer change."""
    message, inbox = jobs.message_of(job), mailbox.inbox
    on_thread = ThreadLabel.objects.filter(thread__inbox=inbox, thread__uid=message.thread_id)
    present = set(on_thread.values_list("key", flat=True))
    names = keywords.gmail_labels_of(inbox) if mailbox.is_gmail else keywords.keywords_of(inbox)
    wanted = {names[key]: key in present for key in job.arguments["labels"] if key in names}
    if not wanted:
        return
    for folder, uid in _copies(mailbox, message):
        mailbox.confirm(job)
        for name, add in wanted.items():
            if mailbox.is_gmail:
                folder.store_gmail_labels(uid, [name], add=add)
                record(mailbox, message, folder, uid, [keywords.gmail_flag(name)], add=add)
            elif folder.keeps_keyword(name):
                folder.store(uid, [name], add=add)
                record(mailbox, message, folder, uid, [name], add=add)


def _copies(mailbox: Mailbox, message: Message) -> Iterator[tuple[WritableFolder, int]]:
    """Yield each copy of the mail, while its folder is open.

    If it is not where we last saw it, a person has moved it. It is then looked for in the folders that
    Mailward knows, and flagged where it is now.
    """
    finder, found = Finder(message), False
    locations = list(Location.objects.filter(message=message))
    for known in mailbox.folders:
        if here := [(one.validity, one.uid) for one in locations if one.folder_id == known.pk]:
            folder = mailbox.open(known.name)
            for uid in finder.where_last_seen(folder, here):
                found = True
                yield folder, uid
    if found:
        return
    for known in mailbox.folders:
        if known.role != Folder.Role.DRAFTS and (message.is_outbound or known.role != Folder.Role.SENT):
            folder = mailbox.open(known.name)
            yield from ((folder, uid) for uid in finder.search(folder))


@transaction.atomic
def record(
    mailbox: Mailbox,
    message: Message,
    folder: WritableFolder,
    uid: int,
    flags: list[str],
    *,
    add: bool = True,
) -> None:
    """Note our own change in the mail's location, so that the next poll does not take it for a person's.

    Only these flags are changed there. What else differs on the server is for the poll to find.
    """
    mailbox.check_lease()
    for location in Location.objects.filter(message=message).select_related("folder"):
        is_another_copy = location.folder.name != folder.name or (
            location.validity == folder.validity and location.uid != uid
        )
        # On Gmail, all copies of a mail share their flags.
        if mailbox.is_gmail or not is_another_copy:
            others = [flag for flag in location.flags if not has_flag(flags, flag)]
            location.flags = sorted(others + flags if add else others)
            location.save(update_fields=["flags"])
