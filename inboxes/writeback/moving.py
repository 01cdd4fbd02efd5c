"""Moves one copy of a mail to another folder, so that a cut-off neither loses nor doubles it.

A server without MOVE needs three commands: COPY, STORE \\Deleted and UID EXPUNGE. Each step is committed to
the job before the next command. An attempt then looks at both folders to see what is left to do, because an
answer may have been lost, and a person may have acted since.

One rule has no exception: a copy is deleted only right after another one was seen on the server.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from inboxes.imap import MailboxError
from inboxes.imap.writing import DELETED, WritableFolder, has_flag
from inboxes.writeback.finding import Copies, Finder, not_deleted
from inboxes.writeback.mailbox import Mailbox


class Step(StrEnum):
    PLANNED = "planned"
    # The command may or may not have reached the server.
    MOVING = "moving"
    COPYING = "copying"
    # The server has confirmed the copy, and then that the original is marked as deleted.
    COPIED = "copied"
    MARKED = "marked"


@dataclass
class Move:
    """A move and how far it has come. It is stored in the job's progress."""

    source: str
    validity: int
    uid: int
    target: str
    step: str = Step.PLANNED
    # The original's flags when it was copied.
    flags: list[str] = field(default_factory=list)
    # The target's UIDVALIDITY and next UID before the move. A copy below that UID is not ours.
    target_validity: int = 0
    first_uid: int = 0
    # At Gmail, the number that the mail has in every folder.
    gmail_id: int = 0

    @property
    def may_have_copied(self) -> bool:
        return self.step in (Step.COPYING, Step.COPIED, Step.MARKED)


@dataclass(frozen=True)
class Copy:
    """One copy of the mail in a folder."""

    validity: int
    uid: int
    flags: list[str]

    @staticmethod
    def first(folder: WritableFolder, found: Copies) -> "Copy | None":
        return Copy(folder.validity, min(found), found[min(found)]) if found else None


@dataclass
class Mover:
    mailbox: Mailbox
    finder: Finder
    move: Move
    # Commits `move`.
    save: Callable[[], None]

    def run(self) -> Copy | None:
        """Make or finish the move. Return the mail's new place, or None if a person has put it elsewhere."""
        if self.move.step == Step.PLANNED:
            return self._start()
        if copy := self._our_copy():
            return self._finish(copy)
        return self._resume_without_copy()

    def _start(self) -> Copy | None:
        move = self.move
        target = self.mailbox.open(move.target, readonly=True)
        move.target_validity, move.first_uid = target.validity, target.next_uid()
        source, original = self.original()
        if original is None or has_flag(original.flags, DELETED):
            return None
        move.validity, move.uid, move.flags = original.validity, original.uid, original.flags
        if source.can_move:
            self.reach(Step.MOVING)
            source.move(move.uid, move.target)
            return self._our_copy()
        self.reach(Step.COPYING)
        source.copy(move.uid, move.target)
        self.reach(Step.COPIED)
        if copy := self._our_copy():
            return self._finish(copy)
        raise MailboxError(
            f"The mail server confirmed a copy to {move.target!r}, but does not list it there."
        )

    def _finish(self, copy: Copy) -> Copy | None:
        """Our copy is in the target. Remove the original, if it is still there."""
        source, original = self.original()
        if original is None:
            if self.move.step in (Step.COPYING, Step.COPIED) and self._person_has_a_copy(besides=copy):
                self._take_back(copy)
                return None
            return copy
        if has_flag(original.flags, DELETED) and self.move.step in (Step.MOVING, Step.COPYING):
            return copy  # The mark is a person's, so it is not for us to expunge.
        if _without_deleted(original.flags) != self.move.flags:
            self._carry_over(_without_deleted(original.flags), copy)
            return self.run()
        self._delete(source, original)
        return copy

    def _resume_without_copy(self) -> Copy | None:
        """Our copy is not in the target: it was never made, or a person has moved or deleted it."""
        move = self.move
        if move.step == Step.MOVING or (move.step == Step.COPYING and self._target_is_unchanged()):
            return self._start()
        _, original = self.original()
        if original is None:
            return None
        if not self._person_has_a_copy(besides=None):
            return self._start() if move.step == Step.COPYING else None
        # Unless the server confirmed our copy, that one may be a second that the person wants to keep.
        if move.step != Step.COPYING:
            source, original = self.original()
            if original:
                self._delete(source, original)
        return None

    def _delete(self, source: WritableFolder, original: Copy) -> None:
        self.reach(Step.MARKED if self.move.step == Step.MARKED else Step.COPIED)
        source.store(original.uid, [DELETED])
        self.reach(Step.MARKED)
        source.expunge(original.uid)

    def _take_back(self, copy: Copy) -> None:
        """Remove our copy, because a person has meanwhile moved the original. Their choice stands."""
        target = self.mailbox.open(self.move.target)
        if target.validity == copy.validity:
            self.save()
            target.delete(copy.uid)

    def _carry_over(self, flags: list[str], copy: Copy) -> None:
        """Make on our copy the changes that a person has made to the original's flags since it was copied."""
        target = self.mailbox.open(self.move.target)
        if target.validity != copy.validity:
            return
        if added := [flag for flag in flags if flag not in self.move.flags]:
            target.store(copy.uid, added)
        if removed := [flag for flag in self.move.flags if flag not in flags]:
            target.store(copy.uid, removed, add=False)
        self.move.flags = flags
        self.save()

    def reach(self, step: Step) -> None:
        self.move.step = step
        self.save()

    # Looking

    def original(self) -> tuple[WritableFolder, Copy | None]:
        """Open the source folder, and return it with the original."""
        source = self.mailbox.open(self.move.source)
        if source.validity == self.move.validity:
            found = self.finder.among(source, [self.move.uid])
        else:
            found = self.finder.search(source)
        return source, Copy.first(source, found)

    def _our_copy(self) -> Copy | None:
        target = self.mailbox.open(self.move.target, readonly=True)
        if target.validity == self.move.target_validity:
            found = not_deleted(self.finder.among(target, target.uids_from(self.move.first_uid)))
        else:
            found = self.finder.search(target)
        return Copy.first(target, found)

    def _target_is_unchanged(self) -> bool:
        target = self.mailbox.open(self.move.target, readonly=True)
        # Without UIDNEXT, a mail that came and went would leave no trace.
        return (target.validity, target.uid_next) == (self.move.target_validity, self.move.first_uid)

    def _person_has_a_copy(self, *, besides: Copy | None) -> bool:
        """Return whether a folder in which people keep mail has a copy, other than ours or the original."""
        move = self.move
        for name in self.mailbox.keeping_folders():
            folder = self.mailbox.open(name, readonly=True)
            uids = set(self.finder.search(folder))
            if name == move.target and besides:
                uids.discard(besides.uid)
            if name == move.target and folder.validity == move.target_validity:
                uids = {uid for uid in uids if uid >= move.first_uid}
            if name == move.source and not besides:
                uids.discard(move.uid if folder.validity == move.validity else min(uids, default=0))
            if uids:
                return True
        return False


def _without_deleted(flags: list[str]) -> list[str]:
    return [flag for flag in flags if not has_flag([DELETED], flag)]
