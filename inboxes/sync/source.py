"""A folder that mail is imported from, and what storing a batch of its mail involves."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from django.db import transaction

from inboxes import identities, imap, routing
from inboxes.imap.folder import Listed
from inboxes.imap.writing import DELETED
from inboxes.ingest import Parsed, ingest
from inboxes.models import Cursor, Folder, Inbox, Message
from inboxes.models.cursor import Position
from inboxes.signals import sent_copies_found
from inboxes.sync import both_directions, locations, poll_lease, sent
from integrations.lib.db import lock


@dataclass
class Source:
    """An open folder, together with the rows that say how far it has been read."""

    inbox: Inbox
    cursor: Cursor
    session: imap.Session
    folder: imap.Folder
    # None for the main folder of an inbox that has no Folder rows.
    row: Folder | None

    @classmethod
    def open(cls, inbox: Inbox, cursor: Cursor, session: imap.Session, row: Folder | None) -> Self:
        """Open the folder read-only, or raise FolderUnavailable. The caller holds the mailbox's lease."""
        folder = session.open(row.name if row else inbox.folder, condstore=inbox.follows_people)
        return cls(inbox, cursor, session, folder, row)

    @property
    def position(self) -> Position:
        return self.row if self.row and self.row.role != Folder.Role.MAIN else self.cursor

    @property
    def is_sent(self) -> bool:
        return self.row is not None and self.row.role == Folder.Role.SENT

    @property
    def followed_row(self) -> Folder | None:
        """The row that Locations belong to. None while sync is off, because there are then none."""
        return self.row if self.inbox.follows_people else None

    def save(self, **changes: object) -> None:
        """Change the position. Raises LeaseLost if another worker has taken over."""
        poll_lease.update_position(self.cursor, self.position, **changes)

    def listing(self, uids: Sequence[int], *, heads: bool = False) -> list[Listed]:
        return self.folder.listing(uids, heads=heads, with_flags=self.inbox.follows_people)

    def store(
        self,
        batch: Sequence[Listed],
        parsed: Sequence[Parsed],
        *,
        also: Callable[[], None] | None = None,
        while_writing: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> list[Message]:
        """Store the mails that are new to the inbox and return them. With sync on, note where all are.

        See `ingest` for `also` and `while_writing`. For Sent, this may use the connection.
        """
        row = self.followed_row
        store = ingest if self.is_sent else routing.receive
        if row is None:
            return store(self.inbox, parsed, also=also, while_writing=while_writing)
        own_copies: list[UUID] = []
        if self.is_sent:
            parsed, own_copies = sent.sort_out(self.inbox, self.session, parsed)
        with transaction.atomic():
            lock(f"inbox:{self.inbox.pk}")
            if own_copies:  # Outbound mail must be locked before the threads that `ingest` locks.
                sent_copies_found.send(Inbox, inbox=self.inbox, mail_uids=own_copies)
            if not self.is_sent:
                both_directions.remove_sent_copies(self.inbox, parsed)
            messages = store(self.inbox, parsed, also=also, while_writing=while_writing)
            self._record(row, batch, parsed, {message.pk for message in messages})
        return messages

    def _record(self, row: Folder, batch: Sequence[Listed], parsed: Sequence[Parsed], new: set[int]) -> None:
        listed = {one.uid: one for one in batch}
        stored = identities.message_ids(self.inbox, [one.mail for one in parsed])
        recent = [one for one in parsed if not one.incoming.history]
        by_colleagues = both_directions.stored_as_received(self.inbox, recent) if self.is_sent else []
        sightings = []
        for one in parsed:
            if (message_id := stored.get(one.mail.identity)) is None:
                continue  # It is in a routed inbox, or retention has deleted it.
            flags = locations.flags_of(row, self.folder, listed[one.incoming.uid].flags)
            if message_id in new and not one.incoming.history:
                # It may be on its way to another folder. The comparison that follows will see the flag.
                flags = [flag for flag in flags if flag != DELETED]
            sightings.append(
                locations.Sighting(
                    message_id,
                    one.incoming.uid,
                    flags,
                    moved_here=message_id not in new and not one.incoming.is_old,
                    is_answer=any(message.pk == message_id for message in by_colleagues),
                )
            )
        locations.record(self.inbox, self.cursor, row, self.folder.validity, sightings)
        just_sent = not all(one.incoming.is_old for one in parsed)
        both_directions.make_outbound(self.inbox, by_colleagues, just_sent=just_sent)
