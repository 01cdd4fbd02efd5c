"""Adds a mail to a folder exactly once, although the host or an earlier attempt may have done so."""

import re
from collections.abc import Collection, Sequence

from inboxes.imap.writing import WritableFolder
from inboxes.models import MailboxJob
from inboxes.writeback.mailbox import Mailbox

# A host that replaces a Message-ID keeps the old one in a header of its own.
_ID_HEADERS = ("Message-ID", "X-Microsoft-Original-Message-ID", "X-Google-Original-Message-ID")
# A host's search index can lag behind, or leave out those headers. So the newest mails are always read.
_NEWEST = 100


def find_copy(folder: WritableFolder, message_ids: Collection[str]) -> int | None:
    """Return the UID of a mail in the folder that has, or had, one of these Message-IDs."""
    wanted = {message_id.strip("<>").lower() for message_id in message_ids} - {""}
    candidates = set(folder.newest(_NEWEST))
    if folder.count > _NEWEST:
        for message_id in sorted(message_ids):
            for header in _ID_HEADERS:
                candidates.update(folder.search_header(header, message_id))
    for uid, head in folder.headers(sorted(candidates), _ID_HEADERS).items():
        if wanted & set(re.split(r"[\s<>:]+", head.decode(errors="replace").lower())):
            return uid
    return None


def append_once(
    job: MailboxJob,
    mailbox: Mailbox,
    name: str,
    raw: bytes,
    flags: Sequence[str],
    message_ids: Collection[str],
) -> int | None:
    """Append the mail to the named folder, unless it is there. Return its UID, if that can be found out."""
    folder = mailbox.open(name)
    if uid := find_copy(folder, message_ids):
        return uid
    # This also makes sure that no other worker has taken the job over since we looked.
    mailbox.save_progress(job, appending=True)
    return folder.append(raw, flags) or find_copy(mailbox.open(name), message_ids)
