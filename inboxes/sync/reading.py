"""The work of one poll once it has logged in: which folders it reads, and in what order."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from inboxes import imap
from inboxes.models import Cursor, Folder, Inbox
from inboxes.signals import folders_found, folders_read
from inboxes.sync import batches, discovery, following, history, locating, sent, uidvalidity
from inboxes.sync.source import Source
from integrations.queue.dispatcher import stopping


@dataclass
class Result:
    """What one poll did."""

    started_at: datetime = field(default_factory=timezone.now, compare=False)
    stored: int = 0
    # True if the poll stopped early, so that more mail may be waiting.
    more: bool = False
    failed: bool = False
    login_refused: bool = False
    throttled: bool = False
    # The seconds that a throttling server asked us to wait.
    retry_after: float = 0
    # For `last_error`. It is also set when the poll got through, but missed a folder or a mail's content.
    error: str = ""


@dataclass
class Reading:
    """One poll's pass over a mailbox. It writes what it does into `result`."""

    inbox: Inbox
    cursor: Cursor
    session: imap.Session
    result: Result
    # Called with the number of mails that each batch stored.
    progress: Callable[[int], object]
    # The time on the monotonic clock after which no batch is started.
    end: float

    def run(self) -> None:
        inbox = self.inbox
        step = {"inbox": inbox, "cursor": self.cursor, "session": self.session, "result": self.result}
        following.note_setting(inbox, self.cursor, self.result.started_at)
        rows = self._find_folders()
        folders_found.send(Inbox, **step)
        sources = self._open(rows)
        if not self._import(sources):
            return
        if inbox.follows_people:
            finished = following.catch_up(sources, lambda: self._import(self._open(rows)))
            if self.result.more:
                return
            self.result.more = not finished
        history.queue_if_raised(inbox, self.cursor)
        folders_read.send(Inbox, **step)

    def _report(self, problem: str) -> None:
        if problem not in self.result.error:
            self.result.error = f"{self.result.error} {problem}".strip()

    def _find_folders(self) -> list[Folder | None]:
        """Return the folders to import from, in order. None is the main folder of an inbox with no others."""
        inbox = self.inbox
        if not inbox.follows_people and not inbox.extra_folders:
            if inbox.folders.exists():
                inbox.folders.all().delete()
            return [None]
        for problem in discovery.refresh(inbox, self.cursor, self.session).problems:
            self._report(problem)
        # A colleague's mail with the mailbox in Cc is in two folders, and the first decides its direction.
        # But if only part of Sent is stored, the threads that decide which part must be there first.
        order = [Folder.Role.MAIN, Folder.Role.EXTRA]
        order.insert(0 if sent.takes_all(inbox) else len(order), Folder.Role.SENT)
        rows = inbox.folders.filter(role__in=order, missing=False).defer("history")
        return [*sorted(rows, key=lambda row: (order.index(Folder.Role(row.role)), row.pk))]

    def _open(self, rows: list[Folder | None]) -> list[Source]:
        sources = []
        for row in rows:
            try:
                source = Source.open(self.inbox, self.cursor, self.session, row)
            except imap.FolderUnavailable as error:
                if row is None or row.role == Folder.Role.MAIN:
                    raise
                self._report(str(error))
                continue
            uidvalidity.position_cursor(source)
            locating.begin(source)
            sources.append(source)
        return sources

    def _import(self, sources: list[Source]) -> bool:
        """Store the new mail of these folders. Return False if it stopped early.

        If one folder's mail cannot be fetched while the connection holds, the other folders are still read.
        """
        failure = None
        # A server that hangs up at one mail ends the poll, so a folder that has failed before goes last.
        for source in sorted(sources, key=batches.has_failed):
            try:
                if not self._import_from(source):
                    self.result.more = True
                    return False
            except imap.Throttled:
                raise
            except imap.MailboxError as error:
                failure = failure or error
        if failure:
            raise failure
        return True

    def _import_from(self, source: Source) -> bool:
        for messages in batches.store_new(source):
            self.result.stored += len(messages)
            self.progress(len(messages))
            if flagged := [message for message in messages if message.problem]:
                self.result.error = (
                    f"The mail {flagged[-1].uid} is listed, but flagged. {flagged[-1].problem}"
                )
            if stopping.is_set() or time.monotonic() > self.end:
                return False
        return True
