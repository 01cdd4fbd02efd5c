"""One IMAP connection: imaplib speaks the protocol, and imapclient parses the answers.

The `IMAPClient` class is not used. It opens its own socket, which would bypass the check for private
addresses and the deadline, and it fails on a SEARCH answer of several lines. imaplib documents `open`,
`read`, `readline`, `send` and `shutdown` as methods to override.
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
    """What the server says about a folder when it is opened."""

    validity: int
    count: int
    # UIDNEXT, and the HIGHESTMODSEQ of CONDSTORE. Each is 0 if the server gave none.
    next_uid: int = 0
    modseq: int = 0
    # The flags that can be stored for good, with `\\*` for any keyword. None if the server did not say.
    permanent_flags: tuple[str, ...] | None = None


@dataclass(frozen=True)
class ListedFolder:
    """One line of the server's list of folders."""

    name: str
    separator: str
    # Its attributes in lower case, such as `\\sent`.
    marks: frozenset[str]

    @property
    def selectable(self) -> bool:
        return not self.marks & {"\\noselect", "\\nonexistent"}


def quoted(text: str) -> str:
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", text))


def quoted_folder(name: str) -> str:
    """Return a folder's name as an argument of a command."""
    return quoted(imap_utf7.encode(name).decode())


def decoded_name(name: object) -> str:
    """Return the text of a folder's name or a Gmail label. imapclient makes a name of digits an int."""
    if not isinstance(name, bytes):
        return "NIL" if name is None else str(name)
    try:
        return str(imap_utf7.decode(name))
    except UnicodeError:
        return name.decode(errors="replace")


class Connection(imaplib.IMAP4):
    """An IMAP connection that refuses private addresses, keeps to a deadline and limits what it reads."""

    def __init__(self, host: str, port: int, cutoff: network.Cutoff, *, implicit_tls: bool) -> None:
        self._cutoff, self._implicit_tls = cutoff, implicit_tls
        # The answer to the last `open_folder`, which tells whose turn it is to use the connection.
        self.opened: FolderStatus | None = None
        self._next_command_suffix = b""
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

    def send(self, data: Any) -> None:
        if self._next_command_suffix:
            data = data.removesuffix(b"\r\n") + self._next_command_suffix + b"\r\n"
            self._next_command_suffix = b""
        super().send(data)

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

    @property
    def is_gmail(self) -> bool:
        return "X-GM-EXT-1" in self.capabilities

    def select(self, mailbox: str = "INBOX", readonly: bool = False) -> tuple[str, list[bytes | None]]:
        self.opened = None
        return super().select(mailbox, readonly)

    def open_folder(self, name: str, *, writable: bool = False, condstore: bool = False) -> FolderStatus:
        """Open a folder in place of the one that is open. Neither way of opening it expunges anything."""
        # imaplib's `select` takes no parameters, and newer versions would quote one as part of the name.
        self._next_command_suffix = b" (CONDSTORE)" if condstore else b""
        with detect_throttling():
            try:
                result, lines = self.select(quoted_folder(name), readonly=not writable)
            finally:
                self._next_command_suffix = b""
            if result != "OK":
                raise self.error(_text(lines))
        _, permanent = self.response("PERMANENTFLAGS")
        self.opened = FolderStatus(
            validity=self._number("UIDVALIDITY"),
            count=int(lines[-1] or 0),
            next_uid=self._number("UIDNEXT"),
            # Yahoo sends a HIGHESTMODSEQ without having CONDSTORE.
            modseq=self._number("HIGHESTMODSEQ") if condstore else 0,
            permanent_flags=tuple(_text(permanent[-1:]).strip("() ").split()) if permanent[-1] else None,
        )
        return self.opened

    def _number(self, code: str) -> int:
        """Return the number in a response code, or 0 if there is none that the database can hold."""
        digits = _text(self.response(code)[1][-1:]).strip()
        return int(digits) if re.fullmatch(r"[0-9]{1,19}", digits) and int(digits) < 1 << 63 else 0

    def list_folders(self) -> list[ListedFolder]:
        # A server with both extensions may leave the marks out unless it is asked for them.
        ask = ["RETURN (SPECIAL-USE)"] if {"SPECIAL-USE", "LIST-EXTENDED"} <= set(self.capabilities) else []
        folders = []
        pending: list[Any] = []
        for line in self.run("LIST", '""', '"*"', *ask, answered_by="LIST").lines:
            # imaplib splits a line that has a literal into a tuple and the rest.
            pending.append(line)
            if not isinstance(line, tuple):
                items: Any = parse_response([part for part in pending if part])
                pending = []
                if len(items) >= 3:
                    marks = frozenset(_text(items[0] or ()).lower().split())
                    folders.append(ListedFolder(decoded_name(items[2]), _text([items[1]]), marks))
        return folders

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
        # imapclient would take the position in such a line for a UID, and mix up the flags of two mails.
        lines = [line for line in answer.lines if not is_news_without_uid(line)]
        mails = parse_fetch_response(lines or [None], normalise_times=False)
        # The server may also report on mails that we did not ask for.
        found: Fetched = {uid: mails[uid] for uid in uids if uid in mails}
        # Gmail adds [THROTTLED] to an OK. A complete answer is still good.
        if len(found) < len(uids) or any(None in mail.values() for mail in found.values()):
            raise_if_throttled(answer.status)
        return found


def is_news_without_uid(line: object) -> bool:
    """Return whether the server sent this FETCH line unasked and without a UID, to report changed flags."""
    return isinstance(line, bytes) and bool(re.match(rb"\d+ \((?!.*\bUID \d)", line, re.IGNORECASE))


def _text(lines: Sequence[Any]) -> str:
    return " ".join(line.decode(errors="replace") for line in lines if isinstance(line, bytes))
