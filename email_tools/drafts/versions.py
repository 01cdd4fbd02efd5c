"""Finds a draft in the Drafts folder, or the version that a person has saved in its place.

IMAP cannot change a stored mail. A mail program saves an edited draft by appending a new one and deleting the
old one. Some keep the Message-ID, and others make a new one each time.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q

from email_tools.drafts import resemblance
from email_tools.models import FolderDraft
from inboxes import mime
from inboxes.imap import writing
from inboxes.imap.writing import WritableFolder

State = FolderDraft.State

_HEADERS = ("Message-ID", "In-Reply-To", "References", "Subject", "To")
# Among this many of the folder's newest mails, a version is also found if its Message-ID has changed.
_NEWEST_COMPARED = 1000
# The largest mail, of 40 MiB, takes about 55 MiB once it is encoded.
_LARGEST_DRAFT = 60 << 20


@dataclass(frozen=True)
class Entry:
    """A mail in the folder, of which only some headers have been read."""

    uid: int
    mail: mime.ParsedMail
    # Some mail programs only mark a mail as deleted, and expunge it much later.
    deleted: bool


@dataclass(frozen=True)
class Version:
    """The mail in the folder that stands for a draft."""

    uid: int
    message_id: str
    # True if it is the very mail that Mailward appended. No other may ever be removed.
    is_ours: bool


def digest(raw: bytes) -> str:
    """Hash a mail's bytes, without the line ends, which a server may change."""
    return hashlib.sha256(raw.replace(b"\r\n", b"\n").rstrip()).hexdigest()


class DraftsFolder:
    """An open Drafts folder. It reads each mail's headers once, however many drafts are looked for."""

    def __init__(self, folder: WritableFolder) -> None:
        self.folder = folder
        self._entries: dict[int, Entry | None] = {}

    def uid_is_valid(self, draft: FolderDraft) -> bool:
        return (draft.folder, draft.validity) == (self.folder.name, self.folder.validity)

    def entries(self, uids: Sequence[int]) -> list[Entry]:
        """Return those of these mails that the folder has."""
        if new := [uid for uid in uids if uid not in self._entries]:
            headers, flags = self.folder.headers(new, _HEADERS), self.folder.flags(new)
            self._entries |= dict.fromkeys(new)
            for uid in headers.keys() & flags.keys():
                deleted = writing.has_flag(flags[uid], writing.DELETED)
                self._entries[uid] = Entry(uid, mime.parse_headers(headers[uid]), deleted)
        return [entry for uid in uids if (entry := self._entries[uid])]

    def at_known_uid(self, draft: FolderDraft) -> Entry | None:
        """Return the draft's latest known version, if it is still where it was."""
        if draft.uid is None or draft.state == State.APPENDING or not self.uid_is_valid(draft):
            return None
        # Another account's folder can have the same name and UIDVALIDITY.
        same = (entry for entry in self.entries([draft.uid]) if entry.mail.message_id == draft.version_id)
        return next(same, None)

    def find(self, draft: FolderDraft) -> Version | None:
        """Return what stands for the draft in the folder now, or None if it has left."""
        known = self.at_known_uid(draft)
        if known and not known.deleted:
            return Version(known.uid, draft.version_id, is_ours=draft.state != State.EDITED)

        candidates = self._candidates(draft)
        same_id = [entry for entry in candidates if entry.mail.message_id in resemblance.ids_of(draft)]
        if same_id:
            entry = same_id[-1]
            is_ours = digest(self.folder.body(entry.uid, _LARGEST_DRAFT)) == draft.digest
            return Version(entry.uid, entry.mail.message_id, is_ours)

        named = [entry for entry in candidates if resemblance.names(entry.mail, draft)]
        alike = [entry for entry in candidates if resemblance.looks_like(entry.mail, draft.message)]
        for entry in [*reversed(named), *reversed(alike)]:
            if not self._belongs_to_another(entry, draft):
                return Version(entry.uid, entry.mail.message_id, is_ours=False)
        return None

    def never_arrived(self, draft: FolderDraft) -> bool:
        """Return whether an APPEND that was cut off has certainly added nothing.

        That is so if each UID that the folder has given out since then belongs to another mail. A UID that is
        missing may have been the draft's, which a person has meanwhile deleted or sent.
        """
        if draft.uid is None or not self.uid_is_valid(draft):
            return False
        added = self.entries(self.folder.uids_from(draft.uid))
        if any(resemblance.names(entry.mail, draft) for entry in added):
            return False
        return len(added) >= self.folder.next_uid() - draft.uid

    def _candidates(self, draft: FolderDraft) -> list[Entry]:
        """Return the mails that may have been saved after the draft, oldest first."""
        if draft.uid is not None and self.uid_is_valid(draft):
            uids = self.folder.uids_from(draft.uid)
        else:
            uids = self.folder.newest(_NEWEST_COMPARED)
            if self.folder.count > _NEWEST_COMPARED:
                uids = sorted({*uids, *self.folder.search_header("Message-ID", draft.version_id)})
        return [entry for entry in self.entries(uids) if not entry.deleted]

    def _belongs_to_another(self, entry: Entry, draft: FolderDraft) -> bool:
        """Return whether the mail is another draft of an agent, or a person's version of one."""
        others = FolderDraft.objects.filter(inbox=draft.inbox_id).exclude(pk=draft.pk)
        tracked = Q(state=State.EDITED, folder=self.folder.name, validity=self.folder.validity, uid=entry.uid)
        return others.filter(tracked | Q(message__uid__in=resemblance.named_uids(entry.mail))).exists()
