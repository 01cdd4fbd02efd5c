"""Tells whether an inbox already has a mail. A mail's identity is a hash that its duplicates share.

Release 0.1 left the content out of the identity of mail with a Message-ID and no readable Date. Rows stored
then keep that legacy identity, so their content is compared by parsing the stored mail again.
"""

import hashlib
from collections.abc import Sequence

from django.db.models import QuerySet

from inboxes import mime
from inboxes.models import Content, Inbox, Message, Pruned


def follows_from_headers(mail: mime.ParsedMail) -> bool:
    """Return whether it has a Message-ID and a Date. Other mail is identified by its content too."""
    return bool(mail.message_id) and not mail.legacy_identity


def identity_of(mail: mime.ParsedMail, size_if_partial: int | None) -> str:
    """Return the identity to store. If only an undated mail's headers were fetched, its size stands in for
    its content.
    """
    if mail.legacy_identity and size_if_partial:
        return hashlib.sha256(f"{mail.identity} {size_if_partial}".encode()).hexdigest()
    return mail.identity


def known_identities(inbox: Inbox, identities: Sequence[str]) -> set[str]:
    """Return those of the identities that the inbox holds, or held until retention removed the mail."""
    stored = Message.objects.filter(inbox=inbox, identity__in=identities).values_list("identity", flat=True)
    pruned = Pruned.objects.filter(inbox=inbox, identity__in=identities).values_list("identity", flat=True)
    return set(stored.union(pruned, all=True)) if identities else set()


def message_ids(inbox: Inbox, mails: Sequence[mime.ParsedMail]) -> dict[str, int]:
    """Return the id of the stored mail for each of these mails that has one, by the mail's identity."""
    wanted = [identity for mail in mails for identity in (mail.identity, mail.legacy_identity) if identity]
    stored = dict(Message.objects.filter(inbox=inbox, identity__in=wanted).values_list("identity", "pk"))
    for legacy in {mail.legacy_identity for mail in mails} & set(stored):
        for _, identity in present_identities(Message.objects.filter(pk=stored[legacy])):
            stored.setdefault(identity, stored[legacy])
    return {mail.identity: stored[mail.identity] for mail in mails if mail.identity in stored}


def stored_under_legacy_identity(inbox: Inbox, mails: Sequence[mime.ParsedMail]) -> set[str]:
    """Return the present identities of the stored mails that share a legacy identity with these."""
    legacy = {mail.legacy_identity for mail in mails if mail.legacy_identity}
    rows = Message.objects.filter(inbox=inbox, identity__in=legacy)
    return {identity for _, identity in present_identities(rows)}


def present_identities(messages: QuerySet[Message]) -> list[tuple[int, str]]:
    """Return each message's inbox id, and the identity that it would get if it arrived now."""
    found = []
    columns = ("pk", "inbox_id", "identity", "internet_message_id", "from_address", "date", "size")
    for pk, inbox_id, identity, message_id, from_address, date, size in messages.values_list(*columns):
        # Mail with a readable Date, or with no Message-ID, has the same identity in every release.
        if message_id and identity != mime.legacy_identity(message_id, from_address, date.isoformat()):
            raw = bytes(Content.objects.filter(pk=pk).values_list("raw", flat=True).first() or b"")
            mail = mime.parse_headers(raw)
            if identity == mail.legacy_identity:
                identity = identity_of(mail, size if size != len(raw) else None)
        found.append((inbox_id, identity))
    return found
