"""Loads the records of an inbox's drafts, and stores where each one was last seen."""

from django.db.models import QuerySet

from email_tools.drafts.versions import Version
from email_tools.models import FolderDraft
from inboxes import threads
from inboxes.imap.writing import WritableFolder
from inboxes.models import Inbox

State = FolderDraft.State


def drafts_of(inbox: Inbox) -> QuerySet[FolderDraft]:
    """Return the inbox's drafts with their mail, but without its bodies, oldest first."""
    rows = FolderDraft.objects.filter(inbox=inbox).select_related("message")
    return rows.defer("message__text", "message__html").order_by("pk")


def update(draft: FolderDraft, **changes: object) -> None:
    """Save the changes and set them on `draft`. Nothing is saved if its mail has been deleted meanwhile."""
    FolderDraft.objects.filter(pk=draft.pk).update(**changes)
    for name, value in changes.items():
        setattr(draft, name, value)


def is_recorded(draft: FolderDraft, folder: WritableFolder, version: Version | None) -> bool:
    return all(getattr(draft, name) == value for name, value in _fields(folder, version).items())


def record_version(draft: FolderDraft, folder: WritableFolder, version: Version | None) -> None:
    """Store what a look at the folder has found. None means that the draft has left it."""
    if version and version.message_id not in ("", draft.version_id):
        threads.remember_draft(version.message_id, draft.message)
    update(draft, **_fields(folder, version))


def _fields(folder: WritableFolder, version: Version | None) -> dict[str, object]:
    if version is None:
        return {"state": State.LEFT}
    return {
        "state": State.STORED if version.is_ours else State.EDITED,
        "folder": folder.name,
        "validity": folder.validity,
        "uid": version.uid,
        "version_id": version.message_id,
    }
