"""Tells agents and admins where a draft is, and what holds it up."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from email_tools.drafts import placement
from email_tools.models import FolderDraft, OutboundMessage, Status
from inboxes.models import Folder, Inbox, MailboxJob
from inboxes.writeback import failures

State = FolderDraft.State

_MAY_BE_SENT = "If a person sends it, its status becomes sent."


def note(message: OutboundMessage) -> str:
    """Describe a draft that is or may be in a Drafts folder. For other mail, return an empty string."""
    if not message.is_folder_draft or message.status not in (Status.DRAFT, Status.CANCELLED):
        return ""
    draft = FolderDraft.objects.select_related("inbox").get(message=message)
    obstacle = placement.obstacle(draft.inbox)
    if not obstacle and _failing_jobs(message):
        obstacle = "writing to its mailbox keeps failing"
    if message.status == Status.CANCELLED:
        return _of_cancelled(draft, obstacle)
    if draft.state == State.NEW:
        if obstacle:
            return f"It is not in the Drafts folder yet, because {obstacle}."
        return "It is being put into the Drafts folder."
    if draft.state == State.APPENDING:
        if obstacle:
            return f"Mailward cannot tell whether it has reached the Drafts folder, because {obstacle}."
        return "It is being put into the Drafts folder."
    if obstacle:
        return f"It was put into the Drafts folder. Its status may be out of date, because {obstacle}."
    if draft.state == State.LEFT:
        return "It has left the Drafts folder. Mailward is checking whether a person sent it."
    if draft.state == State.EDITED:
        return "A person has saved their own version of it in the Drafts folder."
    return "It is in the Drafts folder, for a person to send."


def _of_cancelled(draft: FolderDraft, obstacle: str) -> str:
    if draft.state == State.EDITED:
        return f"A person's version of it stays in the Drafts folder. {_MAY_BE_SENT}"
    if draft.state == State.LEFT:
        return "It had already left the Drafts folder. If a person sent it, its status becomes sent."
    if draft.state not in (State.APPENDING, State.STORED, State.REMOVING):
        return ""
    if obstacle:
        return f"It cannot be removed from the Drafts folder now, because {obstacle}. {_MAY_BE_SENT}"
    return f"It will be removed from the Drafts folder, unless a person has edited it. {_MAY_BE_SENT}"


def last_error(message: OutboundMessage) -> str:
    """Return why a job for this draft keeps failing. It can quote the server, so it is not for agents."""
    job = _failing_jobs(message).first() if message.is_folder_draft else None
    return job.last_error if job else ""


def _failing_jobs(message: OutboundMessage) -> QuerySet[MailboxJob]:
    return failures.failing().filter(order_key=message.uid)


def held_up() -> Q:
    """Return a filter for the drafts whose mailbox Mailward cannot write to."""
    has_folder = Exists(Folder.objects.filter(inbox=OuterRef("inbox"), role=Folder.Role.DRAFTS))
    in_order = FolderDraft.objects.filter(
        has_folder, message=OuterRef("pk"), inbox__active=True, inbox__sync=Inbox.Sync.TWO_WAY
    )
    return ~Q(Exists(in_order)) | Q(Exists(failures.failing().filter(order_key=OuterRef("uid"))))
