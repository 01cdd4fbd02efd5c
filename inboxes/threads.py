"""Puts mail into threads, by In-Reply-To and References.

A Message-ID links only the mail of one inbox, and mail sent by the agents that may read that inbox or whose
integration names it.
Anyone can write any Message-ID into a header, so it must not lead from one inbox into another.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol
from uuid import UUID, uuid4

from django.db.models import Q

from inboxes.access import parse_id
from inboxes.models import Inbox, InboxThreadKey, SentThreadKey
from integrations.lib import plain_sql
from integrations.lib.bulk_insert import bulk_insert


@dataclass(frozen=True)
class Links:
    """What threading uses of a mail: its sender and the Message-IDs in its headers."""

    message_id: str
    sender: str
    in_reply_to: Sequence[str] = ()
    references: Sequence[str] = ()

    @property
    def ancestors(self) -> list[str]:
        """The Message-IDs of the earlier mails in the conversation, nearest first."""
        return [*self.in_reply_to, *reversed(self.references)]

    @property
    def message_ids(self) -> list[str]:
        """The mail's own Message-ID, followed by those of its ancestors."""
        return [name for name in (self.message_id, *self.ancestors) if name]


class ThreadRef(NamedTuple):
    """Identifies a thread. It has no inbox while it holds only the mail of the agent that started it."""

    inbox_id: int | None
    uid: UUID


class SentMail(Protocol):
    """What threading needs to know of an OutboundMessage, which this app may not import."""

    @property
    def uid(self) -> UUID: ...
    @property
    def agent_id(self) -> int: ...
    @property
    def inbox_id(self) -> int | None: ...
    @property
    def thread_id(self) -> UUID: ...
    @property
    def sender(self) -> str: ...


class Assignment(NamedTuple):
    """Where a received mail belongs."""

    thread_id: UUID
    # The uid of our own mail, if this is a copy of it.
    copy_of: UUID | None


class _KnownKey(NamedTuple):
    thread_id: UUID
    sender: str
    mail_uid: UUID | None = None


def _key(message_id: str) -> UUID:
    """Hash a Message-ID, which can be of any length. The result is stored, so it must not change."""
    return UUID(bytes=hashlib.sha256(message_id.strip("<> ").lower().encode()).digest()[:16])


def assign(inbox: Inbox, batch: Sequence[Links]) -> list[Assignment]:
    """Find each mail's thread, and store the keys that are new.

    Call it under the inbox's lock. Threads are never merged, or a stranger could tie any two together.
    """
    digests = {_key(name) for links in batch for name in links.message_ids}
    in_inbox = InboxThreadKey.objects.filter(inbox=inbox, digest__in=digests)
    received = _by_digest(in_inbox.values_list("digest", "thread_id", "sender"))
    ours = Q(agent__inboxes=inbox) | Q(inbox_id=inbox.pk) | Q(agent__integration__inbox_id=inbox.pk)
    by_readers = SentThreadKey.objects.filter(ours, digest__in=digests)
    sent = _by_digest(by_readers.values_list("digest", "thread_id", "sender", "mail_uid"))
    known = sent | received

    assignments = []
    new_keys: dict[UUID, _KnownKey] = {}
    for links in batch:
        uid = _thread_of(links, known)
        assignments.append(Assignment(uid, _copy_of(links, sent)))
        # Store keys for the ancestors too, because a mail may arrive after the reply to it.
        for name in links.message_ids:
            digest = _key(name)
            key = known.setdefault(digest, _KnownKey(uid, links.sender if name == links.message_id else ""))
            if key.thread_id == uid and digest not in received:
                new_keys[digest] = key

    bulk_insert(
        [
            InboxThreadKey(inbox_id=inbox.pk, digest=digest, thread_id=key.thread_id, sender=key.sender)
            for digest, key in new_keys.items()
        ]
    )
    return assignments


def _by_digest(rows: Iterable[tuple[Any, ...]]) -> dict[UUID, _KnownKey]:
    return {digest: _KnownKey(*columns) for digest, *columns in rows}


def _copy_of(links: Links, sent: dict[UUID, _KnownKey]) -> UUID | None:
    """Return the uid of the sent mail that has this mail's Message-ID and From address, if there is one."""
    key = sent.get(_key(links.message_id)) if sent else None
    if key is None or not key.sender or key.sender != links.sender:
        return None
    # Our Message-IDs have the form <uid@domain>.
    return key.mail_uid or parse_id(links.message_id.strip("<>").partition("@")[0])


def _thread_of(links: Links, known: dict[UUID, _KnownKey]) -> UUID:
    """Return the thread of the nearest known ancestor or of the mail's own id, or else a new uid."""
    for name in links.ancestors:
        if key := known.get(_key(name)):
            return key.thread_id
    if links.message_id and (key := known.get(_key(links.message_id))):
        # Broken mailers reuse ids, so a shared id joins a thread only if the sender is the same.
        return key.thread_id if key.sender in ("", links.sender) else uuid4()
    # The uid is derived from the thread's first Message-ID. Anyone can therefore produce the same uid in
    # another inbox, and it identifies a thread only together with its inbox.
    first = links.ancestors[-1] if links.ancestors else links.message_id
    return UUID(bytes=hashlib.sha256(_key(first).bytes).digest()[:16], version=4) if first else uuid4()


def find(agent_id: int, inbox_ids: Collection[int], message_ids: Sequence[str]) -> ThreadRef | None:
    """The thread of the first Message-ID that is known in these inboxes, or from the agent's own mail."""
    digests = [_key(name) for name in message_ids]
    sent = SentThreadKey.objects.filter(digest__in=digests).order_by("pk")
    received = InboxThreadKey.objects.filter(inbox_id__in=inbox_ids, digest__in=digests)
    best_first: list[SentThreadKey | InboxThreadKey] = [
        *sent.filter(inbox_id__in=inbox_ids),
        # An inbox that holds the mail goes before one where it was only referred to.
        *sorted(received, key=lambda key: (not key.sender, key.pk)),
        *sent.filter(agent_id=agent_id, inbox_id=None),
    ]
    for digest in digests:
        for key in best_first:
            if key.digest == digest:
                return ThreadRef(key.inbox_id, key.thread_id)
    return None


def names_sent_mail(message_ids: Sequence[str], thread: ThreadRef) -> bool:
    """Return whether one of the Message-IDs is that of a mail which an agent sent in this thread."""
    keys = SentThreadKey.objects.filter(digest__in=[_key(name) for name in message_ids], thread_id=thread.uid)
    return keys.filter(Q(inbox_id=thread.inbox_id) | Q(inbox_id=None)).exists()


def sent_mail_uids(message_ids: Collection[str]) -> dict[str, UUID | None]:
    """Return those of the Message-IDs that are ours, each with its mail's uid, or None if it has no mail."""
    digests = {name: _key(name) for name in message_ids}
    keys = SentThreadKey.objects.filter(digest__in=set(digests.values())).order_by("-pk")
    known = dict(keys.values_list("digest", "mail_uid"))
    return {name: known[digest] for name, digest in digests.items() if digest in known}


def copies_among(message_ids: Collection[str]) -> dict[str, UUID]:
    """Return the uid of our sent mail for each Message-ID that is one's. A draft's id is not among them."""
    keys = SentThreadKey.objects.filter(digest__in={_key(name) for name in message_ids}).exclude(sender="")
    uids = dict(keys.values_list("digest", "mail_uid"))
    # A key that release 0.1 stored has no uid, but our Message-IDs have the form <uid@domain>.
    return {
        name: uids[_key(name)] or parse_id(name.strip("<>").partition("@")[0])
        for name in message_ids
        if _key(name) in uids
    }


def known_ids(inbox: Inbox, message_ids: Collection[str]) -> set[str]:
    """Return the Message-IDs that lead to one of the inbox's threads, or to one that its agents started."""
    digests = {_key(name) for name in message_ids}
    received = InboxThreadKey.objects.filter(inbox=inbox, digest__in=digests)
    its_agents = Q(agent__inboxes=inbox) | Q(agent__integration__inbox_id=inbox.pk)
    sent = SentThreadKey.objects.filter(
        Q(inbox_id=inbox.pk) | Q(its_agents, inbox_id=None), digest__in=digests
    )
    known = {*received.values_list("digest", flat=True), *sent.values_list("digest", flat=True)}
    return {name for name in message_ids if _key(name) in known}


def remember(sent: Iterable[tuple[str, SentMail]]) -> None:
    """Store a Message-ID for each sent mail, so that an answer finds the mail's thread."""
    keys = [
        SentThreadKey(
            digest=_key(message_id),
            agent_id=mail.agent_id,
            inbox_id=mail.inbox_id,
            thread_id=mail.thread_id,
            sender=mail.sender,
            mail_uid=mail.uid,
        )
        for message_id, mail in sent
    ]
    # Insert in a fixed order, so that two transactions cannot deadlock.
    plain_sql.insert(sorted(keys, key=lambda key: key.digest), ignore_conflicts=True)


def remember_draft(message_id: str, draft: SentMail) -> None:
    """Store a Message-ID under which a person may send a draft, so that their mail joins the draft's thread.

    The key names no sender and no mail, because what they send is their own mail, and not a copy of ours.
    """
    key = SentThreadKey(
        digest=_key(message_id), agent_id=draft.agent_id, inbox_id=draft.inbox_id, thread_id=draft.thread_id
    )
    SentThreadKey.objects.bulk_create([key], ignore_conflicts=True)
