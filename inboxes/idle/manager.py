"""The thread that holds all IDLE connections of one poll worker."""

import logging
import selectors
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from django.db import Error as DatabaseError
from django.db import connection as database
from django.utils import timezone

from inboxes import imap
from inboxes.idle import capacity, leases, mailboxes
from inboxes.idle.logins import Logins
from inboxes.idle.mailboxes import Mailbox
from inboxes.idle.poll_requests import PollRequests, wake_overdue
from inboxes.imap.connection import Connection
from inboxes.imap.idle import Change, IdleSession
from integrations.lib.db import release
from integrations.queue.dispatcher import stopping

logger = logging.getLogger("mailward.idle")

# The longest wait for a socket. A finished login and a shutdown are noticed after it.
SELECT_SECONDS = 0.1
# The pause between two looks at the settings and leases. It grows by as much for each 1,000 mailboxes.
RELOAD_SECONDS = 1
WAKE_OVERDUE_SECONDS = 5
# A connection that has lasted this long ends a series of failures.
STABLE_SECONDS = 20
# After this many failed polls in a row the connection is closed, as it may be the last that the host allows.
FAILED_POLLS_TO_CLOSE = 3


@dataclass(frozen=True)
class _Open:
    # The mailbox as it was when its lease was claimed.
    mailbox: Mailbox
    session: IdleSession


class IdleManager:
    """Opens, reads and closes IDLE connections. Call `step` in a loop, and `close` at the end."""

    def __init__(self, max_connections: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.holder = uuid.uuid4()
        self._max_connections, self._clock = max_connections, clock
        self._selector = selectors.DefaultSelector()
        self._logins, self._poll_requests = Logins(), PollRequests()
        self._mailboxes: dict[int, Mailbox] = {}
        self._due: list[Mailbox] = []
        self._open: dict[int, _Open] = {}
        # What has happened on the sockets, and is not yet in the database.
        self._connected: list[int] = []
        self._failed: dict[int, tuple[Mailbox, imap.MailboxError, int]] = {}
        self._next_reload = self._next_wake = self._renewed_at = clock()
        self._was_full = False

    def step(self, timeout: float = SELECT_SECONDS) -> None:
        """Wait up to `timeout` for the servers, and then do all that is due."""
        for key, _ in self._selector.select(timeout):
            self._read(key.data)
        for mailbox, result in self._logins.finished():
            self._start_session(mailbox, result)
        if self._clock() > self._renewed_at + leases.lease_seconds():
            # The leases have run out, so another worker may have these connections by now.
            for inbox_id in list(self._open):
                self._close(inbox_id)
        self._poll_requests.send_due(self._clock())
        self._record_results()
        self._renew_leases()
        if self._clock() >= self._next_reload:
            self._reload()
            self._keep_alive()
        self._start_logins()
        if self._mailboxes and self._clock() >= self._next_wake:
            self._next_wake = self._clock() + WAKE_OVERDUE_SECONDS
            wake_overdue(list(self._mailboxes))

    def close(self) -> None:
        """Close every connection, and hand its lease over."""
        held = self._held()
        for inbox_id in list(self._open):
            self._close(inbox_id)
        self._selector.close()
        self._record_results()
        leases.release(self.holder, held)

    def _held(self) -> list[int]:
        return [*self._open, *self._logins.in_progress]

    def _start_session(self, mailbox: Mailbox, result: Connection | imap.MailboxError) -> None:
        if isinstance(result, imap.MailboxError):
            self._failed[mailbox.id] = (mailbox, result, mailbox.connection.failures + 1)
            return
        session = IdleSession(result, partial(self._on_change, mailbox.id))
        self._selector.register(session.socket, selectors.EVENT_READ, mailbox.id)
        self._open[mailbox.id] = _Open(mailbox, session)
        with self._closing_on_error(mailbox.id):
            session.start(self._clock())

    def _read(self, inbox_id: int) -> None:
        session = self._open[inbox_id].session
        was_started = session.started_at is not None
        with self._closing_on_error(inbox_id):
            session.read(self._clock())
        if session.started_at is not None and not was_started:
            self._connected.append(inbox_id)
            # This poll finds what came before IDLE began. The server reports all that comes later.
            self._on_change(inbox_id, Change.NEW_MAIL)

    def _on_change(self, inbox_id: int, change: Change) -> None:
        mailbox = self._mailboxes.get(inbox_id)
        if mailbox and (change == Change.NEW_MAIL or mailbox.follows_people):
            self._poll_requests.add(inbox_id, change, self._clock())

    def _keep_alive(self) -> None:
        # An answer may have come while the database kept this thread waiting.
        readable = {key.data for key, _ in self._selector.select(0)}
        for inbox_id in self._open.keys() - readable:
            with self._closing_on_error(inbox_id):
                self._open[inbox_id].session.keep_alive(self._clock())

    @contextmanager
    def _closing_on_error(self, inbox_id: int) -> Iterator[None]:
        try:
            yield
        except imap.MailboxError as error:
            closed = self._close(inbox_id)
            started_at = closed.session.started_at
            was_stable = started_at is not None and self._clock() >= started_at + STABLE_SECONDS
            failures = 1 if was_stable else closed.mailbox.connection.failures + 1
            self._failed[inbox_id] = (closed.mailbox, error, failures)

    def _close(self, inbox_id: int) -> _Open:
        closed = self._open.pop(inbox_id)
        self._selector.unregister(closed.session.socket)
        closed.session.close()
        return closed

    def _record_results(self) -> None:
        if self._connected:
            leases.record_connected(self.holder, self._connected)
            self._connected = []
        for inbox_id, (mailbox, error, failures) in list(self._failed.items()):
            leases.record_failure(self.holder, mailbox, error, failures)
            del self._failed[inbox_id]

    def _renew_leases(self) -> None:
        now = self._clock()
        if now >= self._renewed_at + leases.lease_seconds() / 4:
            if held := self._held():
                leases.renew(self.holder, held)
            self._renewed_at = now

    def _reload(self) -> None:
        """Close the connections that are outdated or no longer ours, and find those that should be opened."""
        self._mailboxes = mailboxes.load()
        self._next_reload = self._clock() + RELOAD_SECONDS * (1 + len(self._mailboxes) / 1000)
        for inbox_id, opened in list(self._open.items()):
            current = self._mailboxes.get(inbox_id)
            if current is None or not current.is_held_by(self.holder):
                self._close(inbox_id)
            elif (
                current.settings_digest != opened.mailbox.settings_digest
                or current.failed_polls >= FAILED_POLLS_TO_CLOSE
            ):
                self._close(inbox_id)
                leases.release(self.holder, [inbox_id])
                self._next_reload = self._clock()
        now, held = timezone.now(), set(self._held())
        due = [one for one in self._mailboxes.values() if one.id not in held and one.is_due(now)]
        self._due = sorted(due, key=lambda mailbox: mailbox.connection.failures)
        is_full = bool(due) and len(held) >= self._max_connections
        if is_full and not self._was_full:
            logger.warning(
                "This worker can hold only %d IDLE connections, and %d more mailboxes want one. "
                "Raise its limit on open files, or start another poll worker.",
                *(self._max_connections, len(due)),
            )
        self._was_full = is_full

    def _start_logins(self) -> None:
        due, self._due = self._due, []
        for mailbox in due:
            if len(self._open) + len(self._logins.in_progress) >= self._max_connections:
                return
            if not self._logins.has_slot_for(mailbox):
                self._due.append(mailbox)
            elif leases.claim(self.holder, mailbox):
                self._logins.start(mailbox)


@contextmanager
def running() -> Iterator[None]:
    """Hold IDLE connections in a background thread, until the worker begins to stop or the block ends."""
    thread = threading.Thread(target=_run, args=(capacity.raise_file_limit(),), name="idle", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(10)


def _run(max_connections: int) -> None:
    manager, failing = IdleManager(max_connections), False
    while not stopping.is_set():
        try:
            manager.step()
            release()
            failing = False
        except Exception:
            if not failing:  # Once is enough for a database that is down.
                logger.exception("Could not look after the IDLE connections")
            failing = True
            with suppress(DatabaseError):
                database.close()
            stopping.wait(1)
    with suppress(DatabaseError):  # The leases then run out by themselves.
        manager.close()
    database.close()
