"""A mail host's submission service on loopback, with TLS, a login, and a fault at any phase on demand.

    server.fail("rcpt", "450 4.2.0 Later")     the next RCPT gets this reply
    server.fail("dot", HANG_UP)                the next mail is taken, but no reply comes
    server.fail("dot", "250 2.0.0 OK <a@b>")   the next mail is taken, with this reply
    server.refusals[address] = ["550 5.1.1 No such user"]

A fault can also be a function. It runs in the server's thread, and returns a fault or None.
"""

import asyncio
import base64
import ssl
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes
from email.policy import default

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.dovecot import ACCESS_TOKEN, PASSWORD
from tests.support.waiting import free_port

# `data` is the DATA command, and `dot` the end of the mail.
PHASES = ("greeting", "ehlo", "starttls", "auth", "mail", "rcpt", "data", "dot")
# Close the connection, or keep it open and say nothing. At `dot`, the mail is taken first.
HANG_UP, SILENCE = "hang up", "silence"


@dataclass
class Submitted:
    """A mail that the host took, and so would have delivered."""

    user: str
    sender: str
    recipients: list[str]
    raw: bytes
    options: list[str]

    @property
    def mail(self):
        return message_from_bytes(self.raw, policy=default)


def _with_fault(phase):
    async def command(self, argument):
        if fault := await self.event_handler.next_fault(phase):
            return await self.push(fault)
        return await getattr(SMTP, f"smtp_{phase.upper()}")(self, argument)

    return command


class _Session(SMTP):
    smtp_EHLO, smtp_STARTTLS, smtp_AUTH = map(_with_fault, ("ehlo", "starttls", "auth"))
    smtp_MAIL, smtp_RCPT, smtp_DATA = map(_with_fault, ("mail", "rcpt", "data"))
    greeted = False

    def connection_made(self, transport):
        super().connection_made(transport)
        server = self.event_handler
        server.connections += self not in server.open  # This is called again after STARTTLS.
        server.open.add(self)
        server.most_open = max(server.most_open, len(server.open))

    def connection_lost(self, error):
        self.event_handler.open.discard(self)
        super().connection_lost(error)

    def hang_up(self):
        if self.transport:
            # Python 3.11.2 raises this for a TLS connection that aiosmtpd has already closed twice.
            with suppress(AttributeError):
                self.transport.abort()

    async def push(self, status):
        if not self.greeted:
            self.greeted = True
            status = await self.event_handler.next_fault("greeting") or status
        if status == HANG_UP:
            self.hang_up()
        elif status == SILENCE:
            await asyncio.sleep(3600)
        else:
            await super().push(status)


class _Controller(Controller):
    def factory(self):
        return _Session(self.handler, **self.SMTP_kwargs)


class Submission:
    """`security` is "starttls", "tls" or "none". Other options go to aiosmtpd's SMTP class."""

    host = "127.0.0.1"

    def __init__(self, certificates, security="starttls", port=None, **options):
        self.security, self.port = security, port or free_port()
        self.password, self.access_tokens = PASSWORD, {ACCESS_TOKEN}
        self.sent, self.refusals, self._faults = [], {}, defaultdict(list)
        # Called with each Submitted before the reply, such as to file the host's own copy in Sent.
        self.on_taken = lambda submitted: None
        # Each attempt to log in, as (mechanism, user, secret).
        self.logins = []
        self.connections, self.most_open, self.open = 0, 0, set()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
        tls = {
            "starttls": {"tls_context": context, "require_starttls": True},
            "tls": {"ssl_context": context, "auth_require_tls": False},
            "none": {"auth_require_tls": False},
        }[security]
        self._controller = _Controller(
            self, self.host, self.port, server_hostname="localhost", ready_timeout=30,
            authenticator=self._check_password, **tls, **options,
        )  # fmt: skip

    def __enter__(self):
        self._controller.start()
        self.connections = self.most_open = 0  # The controller has connected once, to see that it is up.
        return self

    def __exit__(self, *_):
        self.drop_connections()
        self._controller.stop()

    @property
    def inbox_keys(self):
        """The config keys with which an inbox sends through this server."""
        security = "tls" if self.security == "tls" else "starttls"
        return {"smtp_host": self.host, "smtp_port": self.port, "smtp_security": security}

    def fail(self, phase, *faults):
        """Use each fault once, the next times that a client reaches this phase. None lets one pass."""
        assert phase in PHASES
        self._faults[phase] += faults

    def drop_connections(self):
        async def drop():
            for session in list(self.open):
                session.hang_up()

        asyncio.run_coroutine_threadsafe(drop(), self._controller.loop).result()

    async def next_fault(self, phase):
        fault = self._faults[phase].pop(0) if self._faults[phase] else None
        return await asyncio.to_thread(fault) if callable(fault) else fault

    def _check_password(self, server, session, envelope, mechanism, data):
        user, password = data.login.decode(), data.password.decode()
        self.logins.append((mechanism, user, password))
        return AuthResult(success=password == self.password, handled=False, auth_data=user)

    async def auth_XOAUTH2(self, server, arguments):
        response = base64.b64decode(arguments[1]) if arguments[1:] else await server.challenge_auth("")
        fields = dict(field.split("=", 1) for field in response.decode().split("\x01") if field)
        token = fields["auth"].removeprefix("Bearer ")
        self.logins.append(("XOAUTH2", fields["user"], token))
        if token not in self.access_tokens:
            await server.challenge_auth('{"status":"401"}')  # As Gmail does, before it refuses.
        return AuthResult(success=token in self.access_tokens, handled=False, auth_data=fields["user"])

    async def handle_MAIL(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        envelope.mail_from, envelope.mail_options = address, options
        return "250 2.1.0 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusals.get(address):
            return self.refusals[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 2.1.5 OK"

    async def handle_DATA(self, server, session, envelope):
        reply = await self.next_fault("dot") or "250 2.0.0 Queued"
        if reply[0] not in "45":
            raw, options = envelope.original_content, envelope.mail_options
            self.sent.append(
                Submitted(session.auth_data, envelope.mail_from, envelope.rcpt_tos, raw, options)
            )
            await asyncio.to_thread(self.on_taken, self.sent[-1])
        return reply
