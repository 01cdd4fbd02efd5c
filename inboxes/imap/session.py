"""Connects and logs in, and puts whatever goes wrong into words that say what to do."""

import imaplib
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from imapclient import IMAPClient
from imapclient.exceptions import CapabilityError, LoginError

from inboxes.imap.folder import Folder
from integrations import network
from integrations.errors import Explained
from integrations.text import one_line

CONNECT_SECONDS = 10
READ_SECONDS = 60
_LARGEST_LITERAL = 64 << 20


class MailboxError(Explained):
    """`refused` says that the login was, so that trying it often could lock the account."""

    def __init__(self, sentence: str, *, refused: bool = False) -> None:
        super().__init__(sentence)
        self.refused = refused


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    starttls: bool
    username: str
    folder: str
    password: str = field(default="", repr=False)
    access_token: str = field(default="", repr=False)


class _Connection(imaplib.IMAP4):
    def __init__(self, login: Login, cutoff: network.Cutoff) -> None:
        self._login, self._cutoff = login, cutoff
        super().__init__(login.host, login.port)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        plain = network.connect(self.host, self.port, CONNECT_SECONDS, public_only=True)
        self._cutoff.watch(plain)
        if self._login.starttls:
            return plain
        return network.tls_context("imap").wrap_socket(plain, server_hostname=self.host)

    def read(self, size: int) -> bytes:
        if size > _LARGEST_LITERAL:
            raise self.abort("it sent far more than was asked for")
        return super().read(size)


class _Client(IMAPClient):
    def __init__(self, login: Login, cutoff: network.Cutoff) -> None:
        self._connection = _Connection(login, cutoff)
        super().__init__(login.host, login.port, ssl=not login.starttls, timeout=READ_SECONDS)
        self.normalise_times = False
        self._imap.debug = 0  # Or every mail is formatted for a debug log.

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return self._connection


@contextmanager
def open_folder(login: Login, seconds: float) -> Iterator[Folder]:
    """The folder, read-only, for at most `seconds`. Faults of the server become MailboxError."""
    client = None
    with network.Cutoff(seconds) as cutoff:
        try:
            client = _Client(login, cutoff)
            if login.starttls:
                client.starttls(network.tls_context("imap"))
            _log_in(client, login)
            yield _examine(client, login)
            with suppress(OSError, imaplib.IMAP4.error):
                client.socket().settimeout(2)
                client.logout()
        except (network.Unreachable, OSError, imaplib.IMAP4.error) as error:
            cause = TimeoutError() if cutoff.passed else error
            raise MailboxError(_explain(cause, login, greeted=client is not None)) from None
        finally:
            if client is not None:
                with suppress(OSError):
                    client.shutdown()


def _explain(error: Exception, login: Login, *, greeted: bool) -> str:
    if isinstance(error, CapabilityError):
        return (
            f"{login.host} offers no STARTTLS on port {login.port}, so no password was sent. Try TLS on 993."
        )
    if greeted and isinstance(error, imaplib.IMAP4.error) and not isinstance(error.__context__, OSError):
        return f"The mail server broke off. The next poll tries again. It said: {_said(error, login)}"
    sentence = network.explain(error, login.host, login.port)
    if greeted or isinstance(error, network.Unreachable) or "certificate" in sentence:
        return sentence
    return f"{sentence} IMAP uses port 993 with TLS, or port 143 with STARTTLS."


def _said(error: Exception, login: Login) -> str:
    words = re.sub(r"\bb'(.*)'", r"\1", str(error))
    secret = re.sub(r"[\W_]", "", login.password + login.access_token)
    # A server may echo our command, with the secret quoted, escaped or in base64.
    echoed = (secret and secret in re.sub(r"[\W_]", "", words)) or re.search(r"[\w+/]{24}", words)
    return "(left out, as it may hold the secret)" if echoed else one_line(words, 200)


def _log_in(client: IMAPClient, login: Login) -> None:
    both = login.username + login.password
    try:
        if login.access_token:
            # After a refusal the server sends its reason, and waits for an empty line.
            answers = iter([f"user={login.username}\1auth=Bearer {login.access_token}\1\1"])
            client.sasl_login("XOAUTH2", lambda _: next(answers, ""))
        elif both.isascii() and both.isprintable() and not client.has_capability("LOGINDISABLED"):
            client.login('"{}"'.format(re.sub(r'(["\\])', r"\\\1", login.username)), login.password)
        else:
            client.plain_login(login.username, login.password)
    except LoginError as error:
        if isinstance(error.__context__, imaplib.IMAP4.abort) or "[UNAVAILABLE]" in str(error):
            raise
        advice = (
            "the OAuth token. Check the user name, and that the app may use IMAP for this mailbox."
            if login.access_token
            else "the user name or password. Many hosts need an app password, and Microsoft 365 needs OAuth."
        )
        raise MailboxError(
            f"The server refused {advice} It said: {_said(error, login)}", refused=True
        ) from None
    if client.has_capability("ID"):  # NetEase opens no folder without it.
        with suppress(imaplib.IMAP4.error):
            client.id_({"name": "Mailward"})


def _examine(client: IMAPClient, login: Login) -> Folder:
    try:
        return Folder(client, login.folder)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error:
        names = ", ".join(one_line(str(name), 60) for _, _, name in client.list_folders()[:20])
        raise MailboxError(
            f"The folder {login.folder!r} could not be opened. The folders are: {names}."
        ) from None
