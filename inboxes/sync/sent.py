"""Decides which mail in the Sent folder is a person's mail that the inbox should store."""

from collections.abc import Sequence
from uuid import UUID

from inboxes import imap, mime, threads
from inboxes.imap import folder_roles
from inboxes.ingest import Parsed
from inboxes.mime import headers, parts
from inboxes.models import Inbox
from integrations.lib import addresses


def takes_all(inbox: Inbox) -> bool:
    """Return whether all of Sent is stored. An inbox on another folder is not meant to see all the mail."""
    return folder_roles.canonical(inbox.folder) == "INBOX"


def sort_out(inbox: Inbox, session: imap.Session, batch: Sequence[Parsed]) -> tuple[list[Parsed], list[UUID]]:
    """Return the mails to store, and the uids of our own sent mails that have a copy in the batch."""
    candidates = [_ids_if_ours(one) for one in batch]
    ours = threads.copies_among([name for names in candidates for name in names])
    theirs, own_copies = [], []
    for one, names in zip(batch, candidates, strict=True):
        if uids := [ours[name] for name in names if name in ours]:
            own_copies.append(uids[0])
        else:
            theirs.append(one)
    if session.connection.is_gmail:
        theirs = [one for one in theirs if not _was_delivered(one)]
    if not takes_all(inbox):
        theirs = _in_threads_of(inbox, theirs)
    return _without_received(inbox, session, theirs), list(dict.fromkeys(own_copies))


def is_to_itself(inbox: Inbox, mail: mime.ParsedMail) -> bool:
    """Return whether the mail is written to the mailbox, as it is by a contact form that uses its login.

    A form may put others in Cc. In a reply, they are more likely to be the people that it is meant for.
    """
    own = {addresses.comparable(address) for address in (mail.from_address, inbox.username, inbox.address)}
    named = mail.to if mail.to and not is_reply(mail) else [*mail.to, *mail.cc]
    return bool(named) and {addresses.comparable(address) for address in named} <= own


def is_reply(mail: mime.ParsedMail) -> bool:
    return bool(mail.in_reply_to or mail.references)


def _was_delivered(one: Parsed) -> bool:
    """Gmail also shows received mail in Sent if its From is the mailbox's address, which anyone can forge."""
    return bool(parts.read_headers(one.incoming.raw).header("delivered-to")) and not one.mail.sender_verified


def _ids_if_ours(one: Parsed) -> list[str]:
    """Return the Message-IDs of which one would be that of our mail, if this is a copy of it."""
    mail, root = one.mail, parts.read_headers(one.incoming.raw)
    names = [mail.message_id]
    for header in headers.ORIGINAL_ID_HEADERS:
        names += headers.message_ids(root.header(header.lower()))
    # Our mail also ends References with its own id. A reply to it may too, but then names it in
    # In-Reply-To, or at least is not marked as automated.
    if root.header("auto-submitted").lower().startswith("auto-"):
        names += [name for name in mail.references[-1:] if name not in mail.in_reply_to]
    return [name for name in names if name]


def _in_threads_of(inbox: Inbox, batch: list[Parsed]) -> list[Parsed]:
    links = [
        threads.Links(one.mail.message_id, "", one.mail.in_reply_to, one.mail.references) for one in batch
    ]
    known = threads.known_ids(inbox, [name for one in links for name in one.message_ids])
    kept = []
    for one, its_links in zip(batch, links, strict=True):
        if known.intersection(its_links.message_ids):
            kept.append(one)
            known.update(its_links.message_ids)
    return kept


def _without_received(inbox: Inbox, session: imap.Session, batch: list[Parsed]) -> list[Parsed]:
    """Leave out mail to the mailbox itself that is in the main folder too, so that it counts as received."""
    doubtful = [one.mail.message_id for one in batch if one.mail.message_id and is_to_itself(inbox, one.mail)]
    if not doubtful:
        return batch
    main = session.open(inbox.folder)
    received = {name for name in doubtful if main.has_message_id(name)}
    return [one for one in batch if one.mail.message_id not in received]
