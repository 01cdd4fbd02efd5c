"""One IMAP connection: imaplib speaks the protocol, and imapclient parses the answers.

The `IMAPClient` class is not used. It opens its own socket, which would bypass the check for private
addresses and the deadline, and it fails on a SEARCH answer of several lines. imaplib documents `open`,
`read`, `readline` and `shutdown` as methods to override.
"""

import imaplib
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from imapclient import imap_utf7
from imapclient.response_parser import parse_fetch_response, parse_message_list, parse_response

from inboxes.imap.errors import detect_throttling, raise_if_throttled
from integrations import network

CONNECT_SECONDS = 10
READ_SECONDS = 60
_LARGEST_LITERAL = 64 << 20
_LONGEST_LINE = 1 << 20

# The items of each mail, by its UID.
Fetched = dict[int, dict[bytes, Any]]


@dataclass(frozen=True)
class Answer:
    """The server's response to a command that succeeded."""

    # The untagged lines that hold the data, in imaplib's format.
    lines: list[Any]
    # The text after the final OK.
    status: str


@dataclass(frozen=True)
class FolderStatus:
    validity: int
    count: int


def quoted(text: str) -> str:
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", text))


class Connection(imaplib.IMAP4):
    """An IMAP connection that refuses private addresses, keeps to a deadline and limits what it reads."""

    def __init__(self, host: str, port: int, cutoff: network.Cutoff, *, implicit_tls: bool) -> None:
        self._cutoff, self._implicit_tls = cutoff, implicit_tls
        super().__init__(host, port)
        self.sock.settimeout(READ_SECONDS)

    def open(self, host: str = "", port: int = 143, timeout: float | None = None) -> None:
        self.host, self.port = host, port
        self.sock = network.connect(host, port, CONNECT_SECONDS, public_only=True)
        self._cutoff.watch(self.sock)
        if self._implicit_tls:
            self._wrap_in_tls()
        self._reader = self.sock.makefile("rb")

    def read(self, size: int) -> bytes:
        if size > _LARGEST_LITERAL:
            raise self.abort("it sent far more than was asked for")
        return self._reader.read(size)

    def readline(self) -> bytes:
        # imaplib ends the session if a line is cut off before its line break.
        return self._reader.readline(_LONGEST_LINE)

    def shutdown(self) -> None:
        with closing(self.sock):
            self._reader.close()

    def upgrade_to_tls(self) -> None:
        """Send STARTTLS. Whatever the server said before it is dropped, as anyone could have written it."""
        self.run("STARTTLS")
        self._reader.close()
        self._wrap_in_tls()
        self._reader = self.sock.makefile("rb")
        self.refresh_capabilities()

    def _wrap_in_tls(self) -> None:
        self.sock = network.tls_context("imap").wrap_socket(self.sock, server_hostname=self.host)

    def refresh_capabilities(self) -> None:
        lines = self.run("CAPABILITY", answered_by="CAPABILITY").lines
        self.capabilities = tuple(_text(lines[-1:]).upper().split())

    def run(self, command: str, *arguments: str, answered_by: str = "OK") -> Answer:
        """Send a command. Unless the server says OK, raise Throttled or imaplib's error."""
        with detect_throttling():
            try:
                result, status = self.xatom(command, *arguments)
            finally:
                # Also after a failure, or these lines would be taken for the next command's answer.
                _, lines = self.response(answered_by)
            if result != "OK":
                raise self.error(_text(status))
        return Answer([line for line in lines if line is not None], _text(status))

    def examine(self, folder: str) -> FolderStatus:
        """Open a folder read-only."""
        with detect_throttling():
            result, lines = self.select(quoted(imap_utf7.encode(folder).decode()), readonly=True)
            if result != "OK":
                raise self.error(_text(lines))
        _, validity = self.response("UIDVALIDITY")
        return FolderStatus(validity=int(validity[-1] or 0), count=int(lines[-1] or 0))

    def folder_names(self) -> list[str]:
        lines = [line for line in self.run("LIST", '""', '"*"', answered_by="LIST").lines if line]
        # Each folder is three items: its flags, the separator and its name. A name of digits is an int.
        names = parse_response(lines)[2::3]
        return [imap_utf7.decode(name) if isinstance(name, bytes) else str(name) for name in names]

    def search_uids(self, criteria: str) -> list[int]:
        answer = self.run("UID", "SEARCH", criteria, answered_by="SEARCH")
        # Some servers spread one answer over several lines.
        uids = [uid for line in answer.lines for uid in parse_message_list([line.strip()])]
        if not uids:
            raise_if_throttled(answer.status)
        return uids

    def fetch_uids(self, uids: Sequence[int], items: Sequence[str]) -> Fetched:
        """Fetch the items for each UID. A mail that the server leaves out is missing from the result."""
        answer = self.run(
            "UID", "FETCH", ",".join(map(str, uids)), f"({' '.join(items)})", answered_by="FETCH"
        )
        mails = parse_fetch_response(answer.lines or [None], normalise_times=False)
        # The server may also report on mails that we did not ask for.
        found: Fetched = {uid: mails[uid] for uid in uids if uid in mails}
        # Gmail adds [THROTTLED] to an OK. A complete answer is still good.
        if len(found) < len(uids) or any(None in mail.values() for mail in found.values()):
            raise_if_throttled(answer.status)
        return found


def _text(lines: Sequence[Any]) -> str:
    return " ".join(line.decode(errors="replace") for line in lines if isinstance(line, bytes))
