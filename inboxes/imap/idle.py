"""The IDLE command (RFC 2177) on a socket that never blocks, so that one thread can serve many.

Neither imaplib nor imapclient can do this: both wait for the answers to IDLE and DONE, and keep lines in
a buffer that a selector cannot see. The only lines that matter here are simple enough to read directly.
"""

import enum
import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from inboxes.imap.connection import Connection
from inboxes.imap.errors import MailboxError, raise_if_throttled

# The RFC allows 29 minutes, but some hosts hang up after 9.
RENEW_SECONDS = 300
ANSWER_SECONDS = 30
# TCP keepalives hold a NAT router's entry open, and find a dead peer within 90 seconds.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
# More than a TLS record holds, so that a read leaves no decrypted bytes where the selector misses them.
_READ_BYTES = 1 << 15
# Only the start of a line matters, so a server cannot fill the memory with an endless one.
_LINE_START_BYTES = 1000
_TAG = b"idle"
_NEW_MAIL = re.compile(rb"\* +\d+ +EXISTS\b", re.IGNORECASE)
_OTHER_CHANGE = re.compile(rb"\* +(\d+ +(EXPUNGE|FETCH)|VANISHED)\b", re.IGNORECASE)
_CUT_OFF = "The connection to the mail server was cut off."


class Change(enum.Enum):
    NEW_MAIL = enum.auto()
    FLAGS_OR_REMOVAL = enum.auto()


class NoIdle(MailboxError):
    """The server does not have the IDLE command."""

    def __init__(self) -> None:
        super().__init__("This server has no IDLE, so the mailbox is only polled.")


class IdleSession:
    """Keeps a connection idling, and passes each change in its open folder to `on_change`.

    Call `start` once, `read` whenever the socket is readable, and `keep_alive` every few seconds. Each takes
    the monotonic time, and raises MailboxError if the connection is of no more use.
    """

    def __init__(self, connection: Connection, on_change: Callable[[Change], None]) -> None:
        self._connection, self._on_change = connection, on_change
        self.socket = connection.socket()
        # When the server first confirmed IDLE. It reports every change from then on.
        self.started_at: float | None = None
        self._partial_line = b""
        self._commands_sent = 0
        self._idling = self._sent_done = False
        self._sent_idle_at = self._deadline = 0.0

    def start(self, now: float) -> None:
        if not {"IDLE", "IMAP4REV2"} & set(self._connection.capabilities):
            raise NoIdle
        self.socket.setblocking(False)
        with suppress(OSError):
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEPALIVE.items():
                if hasattr(socket, name):
                    self.socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self._send_idle(now)

    def read(self, now: float) -> None:
        try:
            data = self.socket.recv(_READ_BYTES)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError, BlockingIOError):
            return
        except OSError:
            raise MailboxError(_CUT_OFF) from None
        if not data:
            raise MailboxError(_CUT_OFF)
        *lines, rest = (self._partial_line + data).split(b"\n")
        self._partial_line = rest[:_LINE_START_BYTES]
        for line in lines:
            self._handle(line[:_LINE_START_BYTES], now)

    def keep_alive(self, now: float) -> None:
        """End the IDLE command when it is due for renewal. `read` sends the next one."""
        if now < self._deadline:
            return
        if not self._idling:
            raise MailboxError("The mail server stopped answering.")
        self._idling, self._sent_done, self._deadline = False, True, now + ANSWER_SECONDS
        self._send(b"DONE")

    def close(self) -> None:
        """Say goodbye, without waiting for an answer."""
        with suppress(OSError, MailboxError):
            self.socket.setblocking(False)
            self._send(b"DONE\r\nbye LOGOUT" if self._idling else b"bye LOGOUT")
        with suppress(OSError):
            self._connection.shutdown()

    @property
    def _tag(self) -> bytes:
        return b"%s%d " % (_TAG, self._commands_sent)

    def _handle(self, line: bytes, now: float) -> None:
        if _NEW_MAIL.match(line):
            self._on_change(Change.NEW_MAIL)
        elif _OTHER_CHANGE.match(line):
            self._on_change(Change.FLAGS_OR_REMOVAL)
        elif line.startswith(b"+") and not self._idling and not self._sent_done:
            self._idling, self._deadline = True, now + RENEW_SECONDS
            if self.started_at is None:
                self.started_at = now
        elif line.upper().startswith(b"* BYE"):
            raise_if_throttled(line.decode(errors="replace"))
            raise MailboxError("The mail server closed the connection.")
        elif line.startswith(self._tag):
            self._command_ended(line.removeprefix(self._tag).decode(errors="replace"), now)

    def _command_ended(self, answer: str, now: float) -> None:
        self._idling = False
        # A server may end IDLE by itself. If it does so at once, sending it again would be an endless loop.
        if answer.upper().startswith("OK") and (self._sent_done or now > self._sent_idle_at + ANSWER_SECONDS):
            self._send_idle(now)
            return
        raise_if_throttled(answer)
        # Microsoft also says BAD to a session whose login has lapsed, and then names the login.
        if (
            answer.upper().startswith("BAD")
            and self.started_at is None
            and "authenticat" not in answer.lower()
        ):
            raise NoIdle
        raise MailboxError("The mail server refused or ended the IDLE command.")

    def _send_idle(self, now: float) -> None:
        self._commands_sent += 1
        self._sent_done, self._sent_idle_at, self._deadline = False, now, now + ANSWER_SECONDS
        self._send(self._tag + b"IDLE")

    def _send(self, line: bytes) -> None:
        # These few bytes fit the socket's buffer, unless the server has long stopped reading.
        try:
            self.socket.sendall(line + b"\r\n")
        except OSError:
            raise MailboxError(_CUT_OFF) from None
