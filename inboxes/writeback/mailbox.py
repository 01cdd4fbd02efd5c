"""What a write-back job works with: a mailbox that is logged in to, and whose lease this worker holds."""

from functools import cached_property
from typing import Any

from django.db import transaction

from inboxes import imap
from inboxes.imap.writing import WritableFolder
from inboxes.models import Cursor, Folder, Inbox, MailboxJob
from inboxes.sync import discovery, poll_lease
from integrations.lib.db import release

# Folders whose mail is soon deleted, or that only show mail which is kept elsewhere.
_NOT_KEEPING_MARKS = {"\\trash", "\\junk", "\\all", "\\flagged", "\\important", "\\sent", "\\drafts"}
# Parts of their names, for hosts that set no marks. One too many only means that both copies of a mail stay.
_NOT_KEEPING_NAMES = (
    "trash", "bin", "deleted", "junk", "spam", "all mail", "virtual", "papierkorb", "gelöscht", "corbeille",
    "supprimé", "papelera", "elimina", "cestino", "lixeira", "excluíd", "prullen", "verwijderd",
    "papperskorg", "borttag", "papirkurv", "slette", "kosz", "usunięte", "корзина", "удал",
    "ゴミ箱", "削除", "删除", "휴지통",
)  # fmt: skip


class JobWithdrawn(Exception):
    """The job was dropped while it ran, or another worker has taken it over."""


class Mailbox:
    def __init__(self, inbox: Inbox, cursor: Cursor, session: imap.Session) -> None:
        self.inbox, self.session, self.connection = inbox, session, session.connection
        self.is_gmail = session.connection.is_gmail
        self._cursor = cursor
        # The settings or the server's folders may have changed since the last poll.
        self._found = discovery.refresh(inbox, cursor, session)
        self.folders = list(inbox.folders.filter(missing=False).defer("history").order_by("pk"))

    def folder(self, role: str) -> Folder | None:
        return next((folder for folder in self.folders if folder.role == role), None)

    def require_if_set(self, role: str) -> None:
        """Fail if a setting names the folder for this role, and the server does not have it."""
        for missing_role, problem in zip(self._found.missing.values(), self._found.problems, strict=True):
            if missing_role == role:
                raise imap.MailboxError(problem)

    @cached_property
    def all_mail(self) -> str | None:
        """The name of Gmail's All Mail, if that is this mailbox's archive."""
        archive = self.folder(Folder.Role.ARCHIVE)
        if not (self.is_gmail and archive):
            return None
        marked = [listed.name for listed in self.connection.list_folders() if "\\all" in listed.marks]
        return archive.name if archive.name in marked else None

    def keeping_folders(self) -> list[str]:
        """Return the names of all folders in which a received mail is safe."""
        own = {
            folder.name for folder in self.folders if folder.role in (Folder.Role.SENT, Folder.Role.DRAFTS)
        }
        return [
            listed.name
            for listed in self.connection.list_folders()
            if listed.selectable
            and listed.name not in own
            and not listed.marks & _NOT_KEEPING_MARKS
            and not any(word in listed.name.lower() for word in _NOT_KEEPING_NAMES)
        ]

    def open(self, name: str, *, readonly: bool = False) -> WritableFolder:
        """Select a folder in place of the one that was open."""
        release()
        return WritableFolder(self.connection, name, readonly=readonly)

    def check_lease(self) -> None:
        """Raise LeaseLost if another worker has taken over. In a transaction, none can until it ends."""
        poll_lease.confirm(self._cursor)

    def confirm(self, job: MailboxJob) -> None:
        """Make sure, just before a write, that the job is still ours and that writing is still allowed."""
        if not Inbox.objects.filter(pk=self.inbox.pk, sync=Inbox.Sync.TWO_WAY).exists():
            raise JobWithdrawn
        self._update(job, lease=job.lease)

    def save_progress(self, job: MailboxJob, **values: Any) -> None:
        """Commit what the next attempt must know if this one is cut off."""
        self._update(job, progress=job.progress | values)
        job.progress |= values

    def _update(self, job: MailboxJob, **changes: Any) -> None:
        with transaction.atomic():
            self.check_lease()
            if not MailboxJob.objects.filter(pk=job.pk, lease=job.lease).update(**changes):
                raise JobWithdrawn
        release()
