"""Threads, by In-Reply-To and References. A thread is only an id that its mails share."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from uuid import UUID, uuid4

from inboxes.models import ThreadKey


@dataclass(frozen=True)
class Links:
    message_id: str
    sender: str
    in_reply_to: Sequence[str] = ()
    references: Sequence[str] = ()

    @property
    def ancestors(self) -> list[str]:
        """Nearest first."""
        return [*self.in_reply_to, *reversed(self.references)]


def _key(message_id: str) -> UUID:
    return UUID(bytes=hashlib.sha256(message_id.strip("<> ").lower().encode()).digest()[:16])


def assign(batch: Sequence[Links]) -> list[UUID]:
    """Each mail's thread. Two threads are never merged, or a stranger could tie any two together."""
    wanted = {_key(name) for links in batch for name in (links.message_id, *links.ancestors) if name}
    known = ThreadKey.objects.in_bulk(wanted)
    stored = set(known)
    found = []
    for links in batch:
        thread_id = _thread_of(links, known)
        found.append(thread_id)
        # Ancestors too: a parent may arrive after its answer.
        for name in filter(None, (links.message_id, *links.ancestors)):
            sender = links.sender if name == links.message_id else ""
            known.setdefault(_key(name), ThreadKey(id=_key(name), thread_id=thread_id, sender=sender))
    _save(key for name, key in known.items() if name not in stored)
    return found


def _thread_of(links: Links, known: dict[UUID, ThreadKey]) -> UUID:
    for name in links.ancestors:
        if key := known.get(_key(name)):
            return key.thread_id
    if links.message_id and (key := known.get(_key(links.message_id))):
        # Broken mailers reuse ids, and that makes no conversation between strangers.
        return key.thread_id if key.sender in ("", links.sender) else uuid4()
    # Named after its first mail, so that two inboxes that store a thread at once agree on its id.
    first = links.ancestors[-1] if links.ancestors else links.message_id
    return UUID(bytes=hashlib.sha256(_key(first).bytes).digest()[:16], version=4) if first else uuid4()


def find(message_ids: Sequence[str]) -> UUID | None:
    """The thread of the first of these that we know."""
    keys = [_key(name) for name in message_ids]
    known = ThreadKey.objects.in_bulk(keys)
    return next((known[key].thread_id for key in keys if key in known), None)


def remember(sent: Iterable[tuple[str, str, UUID]]) -> None:
    """Note the Message-ID, sender and thread of mail that we send."""
    _save(ThreadKey(id=_key(name), sender=sender, thread_id=thread_id) for name, sender, thread_id in sent)


def _save(keys: Iterable[ThreadKey]) -> None:
    # In one order, so that two transactions never wait for each other.
    ThreadKey.objects.bulk_create(sorted(keys, key=lambda key: key.id), ignore_conflicts=True)
