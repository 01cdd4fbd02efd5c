"""Reuses SMTP connections, and keeps each account to two of them across all workers.

One process at a time holds an account's `SmtpLease`, and only that process connects. A thread renews the
lease, closes connections that have been idle for a while, and gives the lease up after the last one.
"""

import atexit
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import Error, connection
from django.db.models import Q
from django.utils import timezone

from email_tools.outbox.mailbox.provider import MAX_CONNECTIONS
from inboxes import smtp
from inboxes.models import Inbox, SmtpLease
from integrations import vault

logger = logging.getLogger("mailward.outbox")

IDLE_SECONDS = 5
RENEW_EVERY_SECONDS = 1
# If a worker dies, another can connect after this time.
LEASE = timedelta(seconds=10)

# Guards `_pools` and the state of every pool. It is never held while waiting for a server or the database.
_lock = threading.Lock()
_pools: dict[str, "Pool"] = {}


class Pool:
    """This process's connections for one account. Get it from `acquire`."""

    def __init__(self, account: str) -> None:
        self.account, self.holder = account, uuid.uuid4()
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        # The connections that are waiting for a mail, each with the time since when.
        self._idle: list[tuple[smtp.Connection, float]] = []
        self._users = 0
        self._wanted_at = time.monotonic()
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="smtp-pool", daemon=True)

    def take_lease(self) -> bool:
        """Take or renew the account's lease, and return whether this pool has it."""
        now = timezone.now()
        ours = {"holder": self.holder, "expires_at": now + LEASE}
        row = SmtpLease.objects.filter(account=self.account)
        if row.filter(Q(holder=self.holder) | Q(expires_at__lt=now)).update(**ours):
            return True
        return SmtpLease.objects.get_or_create(account=self.account, defaults=ours)[1]

    def start(self) -> None:
        self._keeper.start()

    def keep_open(self) -> None:
        """Note that a mail is about to need the pool. Call it under `_lock`."""
        self._wanted_at = time.monotonic()

    @contextmanager
    def connect(self, login: smtp.Login) -> Iterator[smtp.Connection]:
        """Lend a connection that is logged in. Raises SmtpError."""
        with self._slot():
            lent = self._reuse(login) or smtp.log_in(login, settings.MAILWARD_PROVIDER_TIMEOUT)
            try:
                yield lent
            except BaseException:
                lent.close()
                raise
            with _lock:
                kept = lent.is_open and not self._closing.is_set()
                if kept:
                    self._idle.append((lent, time.monotonic()))
            if not kept:
                lent.log_out()

    @contextmanager
    def _slot(self) -> Iterator[None]:
        """Wait for a free slot. Both can be taken if several integrations send through one account."""
        busy = smtp.SmtpError("The account's SMTP connections are all in use.")
        with _lock:
            if self._closing.is_set():
                raise busy
            self._users += 1
        try:
            if not self._slots.acquire(timeout=settings.MAILWARD_PROVIDER_TIMEOUT):
                raise busy
            try:
                yield
            finally:
                self._slots.release()
        finally:
            with _lock:
                self._users -= 1

    def _reuse(self, login: smtp.Login) -> smtp.Connection | None:
        while True:
            with _lock:
                if not self._idle:
                    return None
                idle, _ = self._idle.pop()
            if idle.settings == login and idle.reset(settings.MAILWARD_PROVIDER_TIMEOUT):
                return idle
            idle.log_out()

    def _keep(self) -> None:
        while not self._closing.wait(RENEW_EVERY_SECONDS):
            self._close_one_idle()
            lost = not self._renew()
            with _lock:
                unused = not (self._users or self._idle) and time.monotonic() > self._wanted_at + IDLE_SECONDS
                if lost or unused:
                    self._retire()
        for idle, _ in self._idle:
            idle.log_out()
        with _using_database():
            SmtpLease.objects.filter(account=self.account, holder=self.holder).delete()

    def _renew(self) -> bool:
        with _using_database():
            return self.take_lease()
        return True  # While the database is down, no other worker can take the lease either.

    def _close_one_idle(self) -> None:
        # Hold a slot, so that no new connection is opened before this one is gone.
        if not self._slots.acquire(blocking=False):
            return
        with _lock:
            outdated = self._idle and time.monotonic() > self._idle[0][1] + IDLE_SECONDS
            idle = self._idle.pop(0)[0] if outdated else None
        if idle:
            idle.log_out()
        self._slots.release()

    def _retire(self) -> None:
        self._closing.set()
        if _pools.get(self.account) is self:
            del _pools[self.account]

    def close(self) -> None:
        """Log out and give up the lease now."""
        with _lock:
            self._retire()
        self._keeper.join()


@contextmanager
def _using_database() -> Iterator[None]:
    try:
        yield
    except Error:
        logger.warning("Could not update the lease of an SMTP account")
    finally:
        connection.close()


def acquire(inbox: Inbox) -> Pool | None:
    """Return the pool for the inbox's account, or None while another worker has it.

    Call it outside a transaction.
    """
    account = vault.digest(f"{inbox.smtp_host} {inbox.username.lower()}")
    with _lock:
        if pool := _pools.get(account):
            pool.keep_open()
            return pool
    pool = Pool(account)
    if not pool.take_lease():
        return None
    with _lock:
        _pools[account] = pool
        pool.start()
    return pool


@atexit.register
def close_all() -> None:
    """Close this process's pools, so that other workers need not wait for their leases."""
    for pool in list(_pools.values()):
        pool.close()
