"""Translates between an inbox's labels and what a mail server stores: IMAP keywords, or Gmail labels.

A keyword can hold only some ASCII characters, and servers compare keywords without regard to case.
Nothing is ever decoded. A keyword is recognised by encoding each of the inbox's labels and comparing.
"""

import hashlib
import re
from collections.abc import Iterable

from inboxes.fields import label_key
from inboxes.models import Inbox

# Dovecot refuses longer keywords, unless its admin has raised the limit.
MAX_KEYWORD_LENGTH = 50
# The characters of an IMAP atom (RFC 3501), without `=`, which starts an escape here.
_PLAIN = re.compile(r"[!#$&'+,\-./0-9:;<>?@A-Z^_`a-z|~]+")
# A keyword has no spaces, so no keyword can be mistaken for a Gmail label.
_GMAIL_PREFIX = "X-GM-LABELS "
# Gmail's own labels. Putting one on a mail would move it, for example to the bin, or be refused.
_GMAIL_RESERVED = re.compile(
    r"[\\^].*|\[(gmail|google mail)\].*"
    r"|inbox|sent|sent mail|drafts?|spam|trash|bin|all mail|starred|important|unread|chats?"
)


def keywords_of(inbox: Inbox) -> dict[str, str]:
    """Return the keyword for each of the inbox's labels, by the label's key."""
    names = {label_key(name): name for name in inbox.labels}
    keywords = {}
    for key, name in names.items():
        # `to do` is written as `to_do`, unless that could also stand for another label.
        twins = [other for other in names if other.replace(" ", "_") == key.replace(" ", "_")]
        keywords[key] = _encode(name if name.isascii() else key, space="_" if len(twins) == 1 else " ")
    return keywords


def _encode(name: str, *, space: str) -> str:
    keyword = "".join(
        character if _PLAIN.fullmatch(character) else "".join(f"={byte:02x}" for byte in character.encode())
        for character in space.join(name.split())
    )
    if len(keyword) <= MAX_KEYWORD_LENGTH:
        return keyword
    digest = hashlib.sha256(keyword.lower().encode()).hexdigest()[:8]
    return f"{keyword[: MAX_KEYWORD_LENGTH - len(digest) - 1]}~{digest}"


def gmail_labels_of(inbox: Inbox) -> dict[str, str]:
    """Return the Gmail labels that Mailward may write, by key. Writing a folder's would move the mail."""
    folders = {label_key(name) for name in (inbox.folder, inbox.archive_folder, *inbox.extra_folders)}
    return {key: name for key, name in _gmail_labels(inbox).items() if key not in folders}


def _gmail_labels(inbox: Inbox) -> dict[str, str]:
    return {label_key(name): name for name in inbox.labels if not _GMAIL_RESERVED.fullmatch(label_key(name))}


def gmail_flag(label: str) -> str:
    """Return the form in which `Location.flags` holds a Gmail label."""
    return _GMAIL_PREFIX + label


def label_keys(inbox: Inbox, flags: Iterable[str]) -> set[str]:
    """Return the keys of those labels of the inbox that a mail with these `Location.flags` has."""
    present = {label_key(flag) for flag in flags if not flag.startswith("\\")}
    if not present:
        return set()
    as_keyword = {key for key, keyword in keywords_of(inbox).items() if keyword.lower() in present}
    return as_keyword | {key for key in _gmail_labels(inbox) if label_key(gmail_flag(key)) in present}
