"""Finds a stored mail on the server, so that no write can hit another mail.

A stored UID is used only while its folder has the same UIDVALIDITY, and even then the mail's headers are
compared first. Otherwise the mail is searched for.
"""

from collections.abc import Sequence

from inboxes import keywords, mime
from inboxes.imap.writing import DELETED, WritableFolder, has_flag
from inboxes.models import Content, Message

# Each copy's flags by its UID.
Copies = dict[int, list[str]]

_HEADERS = ("Message-ID", "From", "Date", "Subject")
# Servers count a mail's size in different ways, and some only estimate it.
_SIZE_MARGIN = 0.25


class Finder:
    """Recognises the copies of one stored mail."""

    def __init__(self, message: Message) -> None:
        self.message = message
        # Mail with a Message-ID and a readable Date is identified by its headers, and other mail by its
        # content too. See inboxes.identities.
        by_headers = mime.legacy_identity(
            message.internet_message_id, message.from_address, message.date.isoformat()
        )
        self._content_identity = ""
        if message.identity != by_headers:
            raw = bytes(Content.objects.filter(pk=message.pk).values_list("raw", flat=True).first() or b"")
            stored = mime.parse_headers(raw)
            self._stored_heading = _heading(stored)
            # Of a mail that was too large, only the headers are stored.
            self._content_identity = stored.identity if len(raw) == message.size else ""
        else:
            self._stored_heading = (message.internet_message_id, message.from_address, by_headers)

    def among(self, folder: WritableFolder, uids: Sequence[int]) -> Copies:
        """Return those of these UIDs that are copies of the mail, also if they are marked as deleted."""
        heads = folder.headers(uids, _HEADERS)
        same = [
            uid for uid, head in heads.items() if _heading(mime.parse_headers(head)) == self._stored_heading
        ]
        if self._content_identity:
            same = [
                uid for uid in same if mime.parse_headers(folder.body(uid)).identity == self._content_identity
            ]
        return with_labels(folder, folder.flags(sorted(same)))

    def search(self, folder: WritableFolder) -> Copies:
        """Return the folder's copies of the mail, without those that are marked as deleted."""
        if message_id := self.message.internet_message_id:
            # The stored id always has angle brackets, but the header may lack them.
            uids = folder.search_header("Message-ID", message_id)
            uids = uids or folder.search_header("Message-ID", message_id.strip("<>"))
        else:
            margin = int(self.message.size * _SIZE_MARGIN) + 1
            size = f"LARGER {max(self.message.size - margin, 0)} SMALLER {self.message.size + margin}"
            uids = folder.search_header("From", self.message.from_address.partition("@")[0], size)
        return not_deleted(self.among(folder, uids))

    def where_last_seen(
        self, folder: WritableFolder, places: Sequence[tuple[int | None, int | None]]
    ) -> Copies:
        """Return the copies at these pairs of UIDVALIDITY and UID. After a renumbering, search for them."""
        if uids := [uid for validity, uid in places if uid and validity == folder.validity]:
            return not_deleted(self.among(folder, uids))
        return self.search(folder)


def with_labels(folder: WritableFolder, copies: Copies) -> Copies:
    """Add Gmail's labels to the flags, as `Location.flags` has them."""
    if not folder.is_gmail:
        return copies
    return {
        uid: sorted([*flags, *map(keywords.gmail_flag, folder.gmail_labels(uid))])
        for uid, flags in copies.items()
    }


def not_deleted(copies: Copies) -> Copies:
    return {uid: flags for uid, flags in copies.items() if not has_flag(flags, DELETED)}


def _heading(mail: mime.ParsedMail) -> tuple[str, str, str]:
    """Return what a mail's headers tell of its identity."""
    if mail.message_id and not mail.legacy_identity:
        return mail.message_id, mail.from_address, mail.identity
    return mail.message_id, mail.from_address, mail.subject
