"""One SMTP connection that is encrypted, verified and logged in.

smtplib's `connect`, `starttls` and `login` are not used. The first would bypass the check for private
addresses, and the last fails on a password that is not ASCII, and tries a wrong one once for each mechanism.
"""

import base64
import smtplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from inboxes.smtp import replies
from inboxes.smtp.replies import Reply
from integrations import network
from integrations.lib.errors import UserFacingError
from integrations.lib.text import one_line

_LONGEST_LINE = 8192
_MAX_REPLY_LINES = 100
_QUIT_SECONDS = 1
_PORTS = "SMTP uses port 587 with STARTTLS, or port 465 with TLS."


@dataclass(frozen=True, repr=False)
class Login:
    """Where and how to log in. It has no repr, so that no secret gets into a log."""

    host: str
    port: int
    starttls: bool
    username: str
    password: str = ""
    access_token: str = ""


class SmtpError(UserFacingError):
    """The connection or the login failed. `refused` is true if the server rejected the login."""

    def __init__(self, sentence: str, *, refused: bool = False) -> None:
        super().__init__(sentence)
        self.refused = refused


class Connection(smtplib.SMTP):
    """An SMTP connection that keeps to deadlines, limits what it reads, and never repeats a secret."""

    def __init__(self, login: Login, tcp: socket.socket) -> None:
        # Greet with our address. A host name could be slow to look up, and would tell of the network.
        address = tcp.getsockname()[0]
        super().__init__(local_hostname=f"[IPv6:{address}]" if ":" in address else f"[{address}]")
        self.settings = login
        self._secrets = [secret for secret in (login.password, login.access_token) if secret]
        self._use(tcp)

    def _use(self, connection: socket.socket) -> None:
        self.sock = self._socket = connection
        self.file = self._reader = connection.makefile("rb")

    @property
    def is_open(self) -> bool:
        return self.sock is not None

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Give the block a deadline. If the connection fails in it, close it and raise SmtpError."""
        with network.Cutoff(seconds) as cutoff:
            try:
                self._socket.settimeout(seconds)
                cutoff.watch(self._socket)
                yield
            except OSError as error:  # smtplib's errors are OSErrors too.
                self.close()
                cause = TimeoutError() if cutoff.passed else error
                raise SmtpError(network.explain(cause, self.settings.host, self.settings.port)) from None

    def getreply(self) -> tuple[int, bytes]:
        lines = []
        for _ in range(_MAX_REPLY_LINES):
            line = self._reader.readline(_LONGEST_LINE)
            if not line.endswith(b"\n"):
                raise smtplib.SMTPServerDisconnected
            if not line[:3].isdigit():
                break
            lines.append(line[4:].strip())
            if line[3:4] != b"-":
                return int(line[:3]), b"\n".join(lines)
        self.close()
        raise SmtpError(f"{self.settings.host} does not speak SMTP on port {self.settings.port}. {_PORTS}")

    def read_reply(self) -> Reply:
        return self._cleaned(*self.getreply())

    def command(self, line: str) -> Reply:
        return self._cleaned(*self.docmd(line))

    def _cleaned(self, code: int, raw: bytes) -> Reply:
        text = raw.decode(errors="replace")
        for secret in sorted(self._secrets, key=len, reverse=True):
            # A short password such as "5" must not garble the status code, so only whole words are masked.
            words = [word if word != secret else "***" for word in text.split(" ")]
            text = text.replace(secret, "***") if len(secret) > 5 else " ".join(words)
        return Reply(code, one_line(text, 600))

    def has_spoken(self) -> bool:
        """Return whether the server has hung up or sent something unasked. It is then of no more use."""
        timeout = self._socket.gettimeout()
        self._socket.setblocking(False)
        try:
            self._socket.recv(1)
        except (ssl.SSLWantReadError, BlockingIOError):
            return False
        finally:
            self._socket.settimeout(timeout)
        return True

    def reset(self, seconds: float) -> bool:
        """End any unfinished transaction, and return whether the connection can take another mail."""
        with suppress(SmtpError), self.within(seconds):
            return not self.has_spoken() and self.command("RSET").ok
        return False

    def log_out(self) -> None:
        if self.is_open:
            with suppress(SmtpError), self.within(_QUIT_SECONDS):
                self.command("QUIT")
            self.close()

    def start_session(self) -> None:
        """Read the greeting, switch to TLS and log in."""
        if not self.settings.starttls:
            self._wrap_in_tls()
        self._require(self.read_reply(), "the connection")
        self._require(self._cleaned(*self.ehlo()), "EHLO")
        if self.settings.starttls:
            if not self.has_extn("starttls"):
                raise SmtpError(
                    f"{self.settings.host} does not offer STARTTLS on port {self.settings.port}, "
                    f"and Mailward never logs in without TLS. {_PORTS}"
                )
            self._require(self.command("STARTTLS"), "STARTTLS")
            self._wrap_in_tls()
            self._require(self._cleaned(*self.ehlo()), "EHLO")
        self._authenticate()

    def _wrap_in_tls(self) -> None:
        # Drop whatever was buffered before TLS, as anyone could have written it.
        self._reader.close()
        self._use(network.tls_context("smtp").wrap_socket(self._socket, server_hostname=self.settings.host))

    def _require(self, reply: Reply, what: str) -> None:
        if not reply.ok:
            raise SmtpError(f"{self.settings.host} refused {what}: {reply}")

    def _authenticate(self) -> None:
        login = self.settings
        reply = self._exchange_credentials(self.esmtp_features.get("auth", "").upper().split())
        if reply.code == 235:
            return
        if not reply.permanent:
            raise SmtpError(f"{login.host} takes no login at present: {reply}")
        advice = replies.login_advice(reply, oauth=bool(login.access_token))
        raise SmtpError(f"{login.host} refused the SMTP login. {advice} It answered: {reply}", refused=True)

    def _exchange_credentials(self, offered: list[str]) -> Reply:
        login = self.settings
        if login.access_token and "XOAUTH2" in offered:
            response = self._encode(f"user={login.username}\x01auth=Bearer {login.access_token}\x01\x01")
            # Gmail explains a refusal in a challenge, and sends the final reply after an empty line.
            return self._answer_challenges(f"AUTH XOAUTH2 {response}", "")
        if not login.access_token and "PLAIN" in offered:
            return self._answer_challenges(
                "AUTH PLAIN", self._encode(f"\0{login.username}\0{login.password}")
            )
        if not login.access_token and "LOGIN" in offered:
            return self._answer_challenges("AUTH LOGIN", *map(self._encode, (login.username, login.password)))
        kind = "OAuth" if login.access_token else "password"
        advice = "Set up OAuth for this inbox." if "XOAUTH2" in offered else f"Check the SMTP host. {_PORTS}"
        raise SmtpError(f"{login.host} offers no {kind} login on port {login.port}. {advice}")

    def _answer_challenges(self, command: str, *responses: str) -> Reply:
        reply = self.command(command)
        for response in responses:
            if reply.code == 334:
                reply = self.command(response)
        return reply

    def _encode(self, text: str) -> str:
        self._secrets.append(encoded := base64.b64encode(text.encode()).decode())
        return encoded


def log_in(login: Login, seconds: float) -> Connection:
    """Connect and log in. Raises SmtpError, with advice."""
    try:
        tcp = network.connect(login.host, login.port, seconds, public_only=True)
    except network.Unreachable as error:
        raise SmtpError(str(error)) from None
    connection = Connection(login, tcp)
    try:
        with connection.within(seconds):
            connection.start_session()
    except SmtpError as error:
        connection.close()
        # With the wrong kind of security, the handshake fails, or each side waits for the other.
        if str(error).endswith((f"in time on port {login.port}.", "Check the port.")):
            raise SmtpError(f"{error} {_PORTS}") from None
        raise
    return connection
