"""The jobs that move a mail to the archive when its thread is done, and back when it is reopened.

A job first decides which copies of the mail to move, and commits that plan. A later attempt only works off
the plan, so it cannot undo what a person has done since.
"""

from collections.abc import Callable, Collection
from dataclasses import asdict

from django.db import transaction
from django.db.models import QuerySet

from inboxes import keywords
from inboxes.imap.writing import ANSWERED, SEEN, has_flag
from inboxes.models import Cursor, Folder, Inbox, Location, MailboxJob, Message
from inboxes.signals import MailboxChanges, mailbox_changed
from inboxes.writeback import flags, jobs
from inboxes.writeback.finding import Finder, not_deleted
from inboxes.writeback.gmail import LabelMover
from inboxes.writeback.mailbox import Mailbox
from inboxes.writeback.moving import Copy, Move, Mover, Step
from integrations.lib.db import lock

ARCHIVE, UNARCHIVE = "archive", "unarchive"

# A folder's name, its UIDVALIDITY and a UID.
_Place = tuple[str, int | None, int | None]


# Queueing


def queue_archive(inbox: Inbox, messages: Collection[Message]) -> None:
    """Queue a job for each mail. It says where the mail is now, in order to notice if a person moves it."""
    moving = set(_moves_of(messages).exclude(due_at=None).values_list("message_id", flat=True))
    places: dict[int, list[_Place]] = {message.pk: [] for message in messages}
    for location in Location.objects.filter(message__in=messages).select_related("folder"):
        is_read = location.folder.role in Folder.READ_ROLES
        name = location.folder.name if is_read else location.archived_from
        if name and location.message_id in moving:
            # An earlier job is about to give the mail another UID.
            places[location.message_id].append((name, None, None))
        elif name and is_read:
            places[location.message_id].append((name, location.validity, location.uid))
    _queue(inbox, [_job(ARCHIVE, message, places=places[message.pk]) for message in messages])


def queue_unarchive(inbox: Inbox, messages: Collection[Message]) -> None:
    archived = Location.objects.filter(message__in=messages, archived_from__isnull=False)
    ours = set(archived.values_list("message_id", flat=True))
    _queue(inbox, [_job(UNARCHIVE, message, archived_by_us=message.pk in ours) for message in messages])


def _job(kind: str, message: Message, **arguments: object) -> MailboxJob:
    return MailboxJob(kind=kind, order_key=message.thread_id, message=message, arguments=arguments)


def _queue(inbox: Inbox, unsaved: list[MailboxJob]) -> None:
    # If an earlier move were retried after this one, it would undo it.
    withdraw(_moves_of([job.message for job in unsaved if job.message]).filter(due_at=None))
    jobs.queue_all(inbox, unsaved)


def _moves_of(messages: Collection[Message]) -> QuerySet[MailboxJob]:
    return MailboxJob.objects.filter(kind__in=[ARCHIVE, UNARCHIVE], message__in=messages)


def withdraw(unwanted: QuerySet[MailboxJob]) -> None:
    """Delete these jobs, except those that have a copy to clear up."""
    for job in unwanted:
        if not any(move.may_have_copied for move in _plan(job)):
            job.delete()


# What a poll has seen


def leave_out_own_moves(changes: MailboxChanges) -> None:
    """Remove from a poll's changes the moves of jobs that were cut off before they could record them."""
    begun = {
        (job.kind, job.message_id)
        for job in _moves_of([*changes.left, *changes.returned])
        if any(move.step != Step.PLANNED for move in _plan(job))
    }
    changes.left = [mail for mail in changes.left if (ARCHIVE, mail.pk) not in begun]
    changes.returned = [mail for mail in changes.returned if (UNARCHIVE, mail.pk) not in begun]


def give_way(changes: MailboxChanges) -> None:
    """Withdraw the waiting moves of mail that a person has moved."""
    withdraw(_moves_of([*changes.left, *changes.returned]))


# The jobs


@jobs.handler(ARCHIVE, "Move a mail to the archive")
def archive(job: MailboxJob, mailbox: Mailbox) -> None:
    _carry_out(job, mailbox, _plan_archive)


@jobs.handler(UNARCHIVE, "Move a mail back from the archive")
def unarchive(job: MailboxJob, mailbox: Mailbox) -> None:
    _carry_out(job, mailbox, _plan_unarchive)


def _plan_archive(job: MailboxJob, mailbox: Mailbox, finder: Finder) -> list[Move]:
    """Return the moves to the archive. If there is no archive, mark the mail as seen instead."""
    mailbox.require_if_set(Folder.Role.ARCHIVE)
    target = mailbox.folder(Folder.Role.ARCHIVE)
    moves: list[Move] = []
    places: list[_Place] = job.arguments["places"]
    for source in _filing_folders(mailbox):
        last_seen = [(validity, uid) for name, validity, uid in places if name == source.name]
        if places and not last_seen:
            continue
        if not any(uid for _, uid in last_seen):
            last_seen = list(source.locations.filter(message=finder.message).values_list("validity", "uid"))
        if not last_seen and not _may_be_unlocated(mailbox.inbox, source):
            continue
        folder = mailbox.open(source.name)
        for uid in finder.where_last_seen(folder, last_seen):
            if target:
                moves.append(Move(source.name, folder.validity, uid, target.name))
            else:
                mailbox.confirm(job)
                folder.store(uid, [SEEN])
                flags.record(mailbox, finder.message, folder, uid, [SEEN])
    return moves


def _may_be_unlocated(inbox: Inbox, folder: Folder) -> bool:
    """Return whether the folder may have stored mail for which polls have not made a Location yet."""
    cursor = Cursor.objects.filter(pk=inbox.pk, followed_since__isnull=False, earlier_mail_up_to=None)
    return folder.unlocated_up_to != 0 or not cursor.exists()


def _filing_folders(mailbox: Mailbox) -> list[Folder]:
    """Return the folders that mail is archived from, with the main folder first."""
    read = [folder for folder in mailbox.folders if folder.role in Folder.READ_ROLES]
    if mailbox.all_mail:
        # Gmail's other labels say what a mail is about, and it keeps them when it is archived.
        read = [folder for folder in read if folder.role == Folder.Role.MAIN or folder.name == "INBOX"]
    return sorted(read, key=lambda folder: folder.role != Folder.Role.MAIN)


def _plan_unarchive(job: MailboxJob, mailbox: Mailbox, finder: Finder) -> list[Move]:
    """Return the moves from the archive: of the copies that we put there, or else of a person's."""
    if (source := mailbox.folder(Folder.Role.ARCHIVE)) is None:
        return []
    message, homes = finder.message, [folder.name for folder in _filing_folders(mailbox)]
    ours = list(source.locations.filter(message=message, archived_from__isnull=False))
    # If it was last seen in a folder that is read and is now in the archive, a person has just put it there.
    was_at_home = Location.objects.filter(message=message, folder__name__in=homes).exists()
    if not ours and (message.is_outbound or job.arguments["archived_by_us"] or was_at_home):
        return []

    def home(location: Location | None) -> str:
        return location.archived_from if location and location.archived_from in homes else homes[0]

    folder = mailbox.open(source.name, readonly=True)
    if valid := {one.uid: one for one in ours if one.validity == folder.validity}:
        still_there = not_deleted(finder.among(folder, list(valid)))
        return [Move(source.name, folder.validity, uid, home(valid[uid])) for uid in still_there]
    found = finder.search(folder)
    # A person may keep a second copy in the archive, and then there is nothing to bring back.
    if not found or any(finder.search(mailbox.open(name, readonly=True)) for name in homes):
        return []
    return [Move(source.name, folder.validity, max(found), home(ours[-1] if ours else None))]


def _plan(job: MailboxJob) -> list[Move]:
    return [Move(**fields) for fields in job.progress.get("moves", [])]


def _carry_out(
    job: MailboxJob, mailbox: Mailbox, make_plan: Callable[[MailboxJob, Mailbox, Finder], list[Move]]
) -> None:
    finder = Finder(jobs.message_of(job))
    moves = _plan(job) if "moves" in job.progress else make_plan(job, mailbox, finder)

    def save() -> None:
        mailbox.save_progress(job, moves=[asdict(move) for move in moves])

    while moves:
        mailbox.confirm(job)
        move = moves[0]
        by_label = mailbox.all_mail in (move.source, move.target)
        copy = (LabelMover if by_label else Mover)(mailbox, finder, move, save).run()
        del moves[0]
        with transaction.atomic():
            lock(f"inbox:{mailbox.inbox.pk}")
            save()
            # Otherwise a person has put the mail elsewhere, which the next poll finds out.
            if copy:
                _record(mailbox, finder.message, move, copy, archived=job.kind == ARCHIVE)


def _record(mailbox: Mailbox, message: Message, move: Move, copy: Copy, *, archived: bool) -> None:
    """Store the mail's new location, so that the next poll does not take our move for a person's."""
    in_source = Location.objects.filter(message=message, folder__name=move.source)
    # A location from before a renumbering can be that of any copy in the folder.
    old = in_source.exclude(validity=move.validity) | in_source.filter(uid=move.uid)
    known_flags = next((location.flags for location in old), None)
    old.delete()
    if target := next((folder for folder in mailbox.folders if folder.name == move.target), None):
        values = {
            "message": message,
            "flags": copy.flags,
            "archived_from": move.source if archived else None,
        }
        Location.objects.update_or_create(
            folder=target, validity=copy.validity, uid=copy.uid, defaults=values
        )
    _report_flags(mailbox.inbox, message, known_flags, copy.flags)


def _report_flags(inbox: Inbox, message: Message, before: list[str] | None, after: list[str]) -> None:
    """Report what a person has done to the mail's flags since they were last seen, as no poll will see it."""
    had, has = keywords.label_keys(inbox, before or []), keywords.label_keys(inbox, after)
    changes = MailboxChanges(
        answered=[message] if has_flag(after, ANSWERED) and not has_flag(before or [], ANSWERED) else [],
        labels_added=[(message, key) for key in sorted(has - had)],
        labels_removed=[(message, key) for key in sorted(had - has)],
    )
    if changes != MailboxChanges():
        mailbox_changed.send(Message, inbox=inbox, changes=changes)
