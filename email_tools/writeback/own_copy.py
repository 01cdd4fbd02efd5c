"""Looks in Sent for the copy of a sent mail, which the host or an earlier attempt may have filed."""

import re
from collections.abc import Collection
from email.parser import BytesHeaderParser

from inboxes import mime
from inboxes.imap.writing import WritableFolder
from inboxes.mime.headers import ORIGINAL_ID_HEADERS

_ID_HEADERS = ("Message-ID", *ORIGINAL_ID_HEADERS)
# A host's search index can lag behind, or leave out some headers. So the newest mails are always read.
_NEWEST_READ = 100
# Few hosts have an index of the other headers, so only this many of the newest mails are searched for them.
_NEWEST_SEARCHED = 2000


def find_copy(folder: WritableFolder, message_ids: Collection[str], subject: str) -> int | None:
    """Return the UID of a mail in the folder that has, or had, one of these Message-IDs."""
    candidates = set(folder.newest(_NEWEST_READ))
    if folder.count > _NEWEST_READ:
        recent = f"{max(folder.count - _NEWEST_SEARCHED, 1)}:*"
        for message_id in sorted(message_ids):
            candidates.update(folder.search_header("Message-ID", message_id))
            for header in (*ORIGINAL_ID_HEADERS, "References"):
                candidates.update(folder.search_header(header, message_id, recent))
    wanted = _ids(" ".join(message_ids))
    heads = folder.headers(sorted(candidates), [*_ID_HEADERS, "References", "In-Reply-To", "Subject"])
    return next((uid for uid, head in heads.items() if _is_copy(head, wanted, subject)), None)


def _is_copy(head: bytes, wanted: set[str], subject: str) -> bool:
    if not any(message_id.encode() in head.lower() for message_id in wanted):
        return False
    headers = BytesHeaderParser().parsebytes(head)
    if any(wanted & _ids(str(headers[name] or "")) for name in _ID_HEADERS):
        return True
    # Our mail names its own id last in References. So does an answer, but that has it in In-Reply-To too.
    mail = mime.parse_headers(head)
    names_itself = wanted & _ids(" ".join(mail.references[-1:])) - _ids(" ".join(mail.in_reply_to))
    return bool(names_itself) and mail.subject.split() == subject.split()


def _ids(text: str) -> set[str]:
    return set(re.findall(r"[^\s<>]+", text.lower()))
