"""Opens IDLE connections in threads of their own, because a login can take many seconds."""

import logging
import queue
import threading
from collections import Counter
from collections.abc import Iterator

from django.db import Error as DatabaseError
from django.db import connection as database

from inboxes import imap
from inboxes.idle.mailboxes import Mailbox
from inboxes.imap.connection import Connection
from inboxes.models import Inbox
from inboxes.sync.logins import login_for
from integrations.vault import VaultLocked

logger = logging.getLogger("mailward.idle")

LOGIN_SECONDS = 30
MAX_LOGINS = 32
# This spares a server a flood of logins, and a server that hangs cannot hold up the others.
MAX_LOGINS_PER_SERVER = 8


class Logins:
    """The logins that are in progress. Only one thread may call its methods."""

    def __init__(self) -> None:
        self.in_progress: dict[int, Mailbox] = {}
        self._per_server: Counter[tuple[str, int | None]] = Counter()
        self._results: queue.SimpleQueue[tuple[Mailbox, Connection | imap.MailboxError]] = queue.SimpleQueue()

    def has_slot_for(self, mailbox: Mailbox) -> bool:
        return len(self.in_progress) < MAX_LOGINS and self._per_server[mailbox.server] < MAX_LOGINS_PER_SERVER

    def start(self, mailbox: Mailbox) -> None:
        # A daemon thread, so that a login that hangs does not delay a shutdown.
        threading.Thread(target=self._run, args=(mailbox,), name="idle-login", daemon=True).start()
        self.in_progress[mailbox.id] = mailbox
        self._per_server[mailbox.server] += 1

    def finished(self) -> Iterator[tuple[Mailbox, Connection | imap.MailboxError]]:
        """Yield each login that has ended, with its connection or its error."""
        while not self._results.empty():
            mailbox, result = self._results.get()
            del self.in_progress[mailbox.id]
            self._per_server[mailbox.server] -= 1
            yield mailbox, result

    def _run(self, mailbox: Mailbox) -> None:
        try:
            self._results.put((mailbox, _connect(mailbox)))
        finally:
            database.close()


def _connect(mailbox: Mailbox) -> Connection | imap.MailboxError:
    try:
        login = login_for(Inbox.objects.get(pk=mailbox.id))
        with imap.connect(login, LOGIN_SECONDS, keep_open=True) as session:
            session.open(login.folder)
        return session.connection
    except imap.MailboxError as error:
        return error
    except VaultLocked as error:
        return imap.MailboxError(str(error))
    except (DatabaseError, Inbox.DoesNotExist):
        return imap.MailboxError("Mailward could not read the inbox's settings from its database.")
    except Exception:
        logger.exception("An IDLE login failed", extra={"fields": {"inbox": mailbox.name}})
        return imap.MailboxError("Mailward failed to open the connection. Its log has the details.")
