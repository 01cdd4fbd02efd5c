"""Connects to an IMAP server and logs in. Failures become errors that say what to do."""

import imaplib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from inboxes.imap import refusals
from inboxes.imap.connection import Connection, quoted
from inboxes.imap.errors import FolderUnavailable, MailboxError, detect_throttling
from inboxes.imap.folder import Folder
from integrations import network
from integrations.lib.text import one_line


@dataclass(frozen=True)
class Login:
    """Everything that is needed to log in, and the main folder's name."""

    host: str
    port: int
    starttls: bool
    username: str
    folder: str
    password: str = field(default="", repr=False)
    access_token: str = field(default="", repr=False)


class Session:
    """A connection that is logged in."""

    def __init__(self, connection: Connection, login: Login) -> None:
        self.connection = connection
        self._login = login

    def open(self, name: str, *, writable: bool = False, condstore: bool = False) -> Folder:
        """Open a folder, or raise FolderUnavailable. `condstore` asks for it where the server has it."""
        # A server with MESSAGELIMIT would cut the list of changed mail short.
        capabilities = self.connection.capabilities
        limited = any(capability.startswith("MESSAGELIMIT") for capability in capabilities)
        condstore = condstore and "CONDSTORE" in capabilities and not limited
        try:
            status = self.connection.open_folder(name, writable=writable, condstore=condstore)
        except imaplib.IMAP4.readonly:
            # imaplib refuses every command after this answer until it has been read.
            self.connection.response("READ-ONLY")
            raise FolderUnavailable(f"This login may not change the folder {name!r}.") from None
        except imaplib.IMAP4.error as error:
            # Microsoft accepts the login, and only now says that the mailbox is closed to it.
            if advice := refusals.known_cause(str(error)):
                raise MailboxError(
                    f"{advice} The server said: {self.server_text(error)}", refused=True
                ) from None
            if isinstance(error, imaplib.IMAP4.abort):
                raise
            names = ", ".join(one_line(folder.name, 60) for folder in self.connection.list_folders()[:20])
            raise FolderUnavailable(
                f"The folder {name!r} could not be opened. The folders are: {names}."
            ) from None
        return Folder(self.connection, name, status, writable=writable)

    def server_text(self, error: Exception) -> str:
        """Return the server's own words from an error, in a form that is safe to show."""
        return _server_text(error, self._login)


@contextmanager
def connect(login: Login, seconds: float, *, keep_open: bool = False) -> Iterator[Session]:
    """Log in, for at most `seconds`. Server and network faults, also in the block, raise MailboxError.

    With `keep_open`, the connection outlives a block that ends well, and the caller must shut it down.
    """
    connection, kept = None, False
    with network.Cutoff(seconds) as cutoff:
        try:
            with detect_throttling():
                connection = Connection(login.host, login.port, cutoff, implicit_tls=not login.starttls)
            if login.starttls:
                _start_tls(connection, login)
            _log_in(connection, login)
            yield Session(connection, login)
            kept = keep_open
            if not kept:
                with suppress(OSError, imaplib.IMAP4.error):
                    connection.socket().settimeout(2)
                    connection.logout()
        except (network.Unreachable, OSError, imaplib.IMAP4.error) as error:
            cause = TimeoutError() if cutoff.passed else error
            raise MailboxError(_explain(cause, login, greeted=connection is not None)) from None
        finally:
            if connection is not None and not kept:
                with suppress(OSError):
                    connection.shutdown()


def _explain(error: Exception, login: Login, *, greeted: bool) -> str:
    """Describe a failure for the admin. `greeted` is true if the server had answered as an IMAP server."""
    if greeted and isinstance(error, imaplib.IMAP4.error) and not isinstance(error.__context__, OSError):
        return f"The mail server broke off. It said: {_server_text(error, login)}"
    sentence = network.explain(error, login.host, login.port)
    if greeted or isinstance(error, network.Unreachable) or "certificate" in sentence:
        return sentence
    return f"{sentence} IMAP uses port 993 with TLS, or port 143 with STARTTLS."


def _server_text(error: Exception, login: Login) -> str:
    """Return the server's own words from the error, unless they might hold the password or token."""
    words = re.sub(r"\bb'(.*)'", r"\1", str(error))
    secret = re.sub(r"[\W_]", "", login.password + login.access_token)
    # A server may echo our command, with the secret quoted, escaped or in base64.
    # A link to a help page is not base64, although its path can look like it.
    without_links = re.sub(r"https?://\S+", "", words)
    echoed = (secret and secret in re.sub(r"[\W_]", "", words)) or re.search(r"[\w+/]{24}", without_links)
    return "(left out, as it may hold the secret)" if echoed else one_line(words, 200)


def _start_tls(connection: Connection, login: Login) -> None:
    if "STARTTLS" not in connection.capabilities:
        raise MailboxError(
            f"{login.host} offers no STARTTLS on port {login.port}, so no password was sent. Try TLS on 993."
        )
    connection.upgrade_to_tls()


def _log_in(connection: Connection, login: Login) -> None:
    try:
        with detect_throttling():
            _authenticate(connection, login)
    except imaplib.IMAP4.error as error:
        answer = str(error)
        outage = isinstance(error, imaplib.IMAP4.abort) or refusals.is_temporary(answer)
        if outage and not refusals.known_cause(answer):
            raise
        advice = refusals.login_advice(answer, oauth=bool(login.access_token))
        raise MailboxError(f"{advice} The server said: {_server_text(error, login)}", refused=True) from None
    with suppress(imaplib.IMAP4.error):
        connection.refresh_capabilities()
        if "ID" in connection.capabilities:  # NetEase opens no folder without it.
            connection.run("ID", '("name" "Mailward")', answered_by="ID")


def _authenticate(connection: Connection, login: Login) -> None:
    both = login.username + login.password
    if login.access_token:
        # After a refusal the server sends its reason, and waits for an empty line.
        answers = iter([f"user={login.username}\1auth=Bearer {login.access_token}\1\1".encode()])
        connection.authenticate("XOAUTH2", lambda _: next(answers, b""))
    elif both.isascii() and both.isprintable() and "LOGINDISABLED" not in connection.capabilities:
        connection.login(quoted(login.username), login.password)
    else:
        connection.authenticate("PLAIN", lambda _: f"\0{login.username}\0{login.password}".encode())
