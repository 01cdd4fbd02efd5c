"""The write-back jobs that append a draft to the Drafts folder, and remove a cancelled one.

Each job commits the draft's state before the command that changes the server, so that a job which is cut off
and run again knows what may have happened. The state is not kept on the job, which can be dropped.
"""

import imaplib

from django.db import transaction

from email_tools.drafts import opening, placement, records, sent_mail, versions
from email_tools.drafts.versions import DraftsFolder, Version
from email_tools.models import FolderDraft, OutboundMessage, Status
from email_tools.outbox.render import render_bytes
from inboxes import imap
from inboxes.imap.writing import DRAFT, WritableFolder
from inboxes.models import Folder, MailboxJob
from inboxes.sync import polls
from inboxes.writeback import jobs
from inboxes.writeback.mailbox import Mailbox

State = FolderDraft.State


def _draft_of(job: MailboxJob, mailbox: Mailbox) -> FolderDraft | None:
    if job.mail_uid is None:
        return None
    return records.drafts_of(mailbox.inbox).filter(message__uid=job.mail_uid).first()


@jobs.handler(placement.SAVE_JOB, "Save a draft")
def save_draft(job: MailboxJob, mailbox: Mailbox) -> None:
    """Append the draft, unless an earlier attempt may have done so or it has been cancelled."""
    draft = _draft_of(job, mailbox)
    if draft is None:
        return
    if draft.state == State.APPENDING:
        _find_out_if_appended(draft, mailbox)
    # Without a Drafts folder the job ends here. A poll queues it again when there is one.
    if draft.state == State.NEW and (folder := mailbox.folder(Folder.Role.DRAFTS)):
        opened = mailbox.open(folder.name)
        mailbox.confirm(job)
        _append(draft, mailbox, opened)


@jobs.handler(placement.REMOVE_JOB, "Remove a cancelled draft")
def remove_draft(job: MailboxJob, mailbox: Mailbox) -> None:
    """Remove the draft if it is still as the agent wrote it."""
    draft = _draft_of(job, mailbox)
    if draft is None:
        return
    if draft.state == State.APPENDING:
        _find_out_if_appended(draft, mailbox)
    if draft.state in (State.STORED, State.REMOVING):
        _remove(job, draft, mailbox)
    elif draft.state == State.NEW:
        _record_removal(draft, mailbox)


def _append(draft: FolderDraft, mailbox: Mailbox, folder: WritableFolder) -> None:
    raw = render_bytes(draft.message, with_bcc=True)
    place = {"folder": folder.name, "validity": folder.validity, "uid": folder.next_uid()}
    with transaction.atomic():
        mailbox.check_lease()
        # A cancellation takes the same lock. It either stops the draft here, or sees that it may be there.
        if not OutboundMessage.objects.filter(pk=draft.pk, status=Status.DRAFT).select_for_update().exists():
            return
        records.update(draft, state=State.APPENDING, digest=versions.digest(raw), **place)
    try:
        uid = folder.append(raw, [DRAFT])
    except (imaplib.IMAP4.error, imap.Throttled) as error:
        if _is_refusal(error):
            _update(draft, mailbox, state=State.NEW)
        raise
    if uid is None:  # A server without UIDPLUS does not tell the UID.
        _record(draft, mailbox, folder, _open(draft, mailbox).find(draft))
    else:
        _record(draft, mailbox, folder, Version(uid, draft.version_id, is_ours=True))


def _is_refusal(error: Exception) -> bool:
    """Return whether the server answered NO or BAD. After a broken connection, it may have the draft."""
    cause = error.__context__ if isinstance(error, imap.Throttled) else error
    return not isinstance(cause, imaplib.IMAP4.abort)


def _find_out_if_appended(draft: FolderDraft, mailbox: Mailbox) -> None:
    """Resolve an APPEND that was cut off.

    In doubt it is not repeated, because a person may have sent the draft, and could send a second one too.
    """
    drafts = _open(draft, mailbox)
    if drafts.never_arrived(draft) and not sent_mail.names_draft(draft):
        _update(draft, mailbox, state=State.NEW)
    else:
        _record(draft, mailbox, drafts.folder, drafts.find(draft))


def _remove(job: MailboxJob, draft: FolderDraft, mailbox: Mailbox) -> None:
    drafts = _open(draft, mailbox)
    version = drafts.find(draft)
    # A job that was cut off may have marked it as deleted without expunging it.
    marked = drafts.at_known_uid(draft) if draft.state == State.REMOVING else None
    mailbox.confirm(job)
    if marked and marked.deleted:
        drafts.folder.expunge(marked.uid)
    if version and version.is_ours:
        with transaction.atomic():
            _record(draft, mailbox, drafts.folder, version)
            records.update(draft, state=State.REMOVING)
        drafts.folder.delete(version.uid)
        _record_removal(draft, mailbox)
    else:
        # Even if an earlier attempt has begun to remove it, a person may have been quicker and sent it.
        _record(draft, mailbox, drafts.folder, version)


def _open(draft: FolderDraft, mailbox: Mailbox) -> DraftsFolder:
    folder = opening.open_folder(mailbox.inbox, mailbox.connection, draft.folder, readonly=False)
    if folder is None:
        raise imap.MailboxError(f"The folder {draft.folder!r}, in which the draft was, could not be opened.")
    return DraftsFolder(folder)


@transaction.atomic
def _update(draft: FolderDraft, mailbox: Mailbox, **changes: object) -> None:
    mailbox.check_lease()
    records.update(draft, **changes)


@transaction.atomic
def _record(draft: FolderDraft, mailbox: Mailbox, folder: WritableFolder, version: Version | None) -> None:
    mailbox.check_lease()
    records.record_version(draft, folder, version)
    if version is None:  # Only a poll, which reads Sent, can tell what has become of it.
        polls.request_poll(mailbox.inbox)


def _record_removal(draft: FolderDraft, mailbox: Mailbox) -> None:
    # A colleague's own answer in the thread does not make a draft `sent` that the agent has withdrawn.
    kept = draft.sent_mail if sent_mail.names_draft(draft) else None
    _update(draft, mailbox, state=State.REMOVED, sent_mail=kept)
