"""Sends one mail over a connection that is logged in, and turns the server's replies into an outcome.

A server discards a mail whose final dot never comes. Every failure before that dot is therefore safe to
retry, and only a missing reply after it leaves the outcome uncertain.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from inboxes.smtp import replies
from inboxes.smtp.connection import Connection, SmtpError
from inboxes.smtp.replies import Reply
from integrations.providers import Accepted, Deferred, Outcome, Refused, Uncertain


@dataclass(frozen=True)
class Envelope:
    """A raw mail, which must be ASCII and end in CRLF, with its sender and all its recipients."""

    sender: str
    recipients: Sequence[str]
    message_id: str
    raw: bytes


class NotSent(Exception):
    """Raised by `before_dot` to keep the mail from being sent this time. The message says why."""


def submit(
    connection: Connection,
    envelope: Envelope,
    seconds: float,
    before_dot: Callable[[Collection[str]], None] | None = None,
) -> Outcome:
    """Send the mail. `seconds` is the time allowed for the upload, and again for the reply to it.

    `before_dot` is called at the last moment at which the mail can be held back, with the recipients that
    the server has refused.
    """
    refused: dict[str, Reply] = {}
    try:
        with connection.within(seconds):
            outcome: Outcome | None = _upload(connection, envelope, refused)
        if outcome is None and before_dot:
            before_dot(refused)
    except (SmtpError, NotSent) as error:
        connection.close()  # Not QUIT, which would become a line of the mail.
        return Deferred(str(error))
    outcome = outcome or _finish(connection, envelope, seconds)
    if isinstance(outcome, Deferred):
        return outcome
    return replace(
        outcome,
        rejected={address: _refusal(connection, address, reply) for address, reply in refused.items()},
        suppress=[address for address, reply in refused.items() if replies.means_no_such_recipient(reply)],
    )


def _upload(
    connection: Connection, envelope: Envelope, refused: dict[str, Reply]
) -> Refused | Deferred | None:
    """Send everything but the final dot, and fill in `refused`. Return an outcome if it ends before that."""
    host, size = connection.settings.host, len(envelope.raw)
    limit = connection.esmtp_features.get("size", "")
    if re.fullmatch(r"[0-9]{1,18}", limit) and 0 < int(limit) < size:
        return Refused(f"{host} takes mail of at most {int(limit):,} bytes. Encoded, this one has {size:,}.")
    options = f" SIZE={size}" if connection.has_extn("size") else ""
    reply = connection.command(f"MAIL FROM:<{envelope.sender}>{options}")
    if not reply.ok:
        return _failure(connection, reply, f"the sender {envelope.sender}")
    for address in envelope.recipients:
        reply = connection.command(f"RCPT TO:<{address}>")
        if not reply.ok:
            failure = _failure(connection, reply, address, to_recipient=True)
            if isinstance(failure, Deferred):
                return failure  # Nobody gets it yet, so that a retry sends nobody a second copy.
            refused[address] = reply
    if len(refused) == len(envelope.recipients):
        what = "every recipient" if len(refused) > 1 else envelope.recipients[0]
        return Refused(_refusal(connection, what, reply))
    reply = connection.command("DATA")
    if reply.code != 354:
        return _failure(connection, reply, "the mail")
    # A line that begins with a dot gets a second one (RFC 5321, section 4.5.2).
    connection.send(envelope.raw.replace(b"\n.", b"\n.."))
    if connection.has_spoken():
        raise SmtpError(f"{host} broke off before it had the whole mail.")
    return None


def _finish(connection: Connection, envelope: Envelope, seconds: float) -> Outcome:
    """Send the final dot, and read the server's verdict."""
    try:
        with connection.within(seconds):
            connection.send(b".\r\n")
            reply = connection.read_reply()
    except SmtpError as error:
        return Uncertain(f"{error} The mail may have gone out.")
    if reply.ok:
        return Accepted(
            replies.new_message_id(reply, [envelope.message_id, envelope.sender, *envelope.recipients])
        )
    if 400 <= reply.code < 600:
        return _failure(connection, reply, "the mail")
    connection.close()
    return Uncertain(
        f"{connection.settings.host} gave an unclear answer, so the mail may have gone out: {reply}"
    )


def _failure(
    connection: Connection, reply: Reply, what: str, *, to_recipient: bool = False
) -> Refused | Deferred:
    host = connection.settings.host
    if replies.wants_login(reply):
        connection.log_out()
        return Deferred(f"{host} did not accept the SMTP login: {reply}", login_refused=True)
    if replies.means_quota(reply, host, to_recipient=to_recipient):
        return Deferred(f"The account has reached a sending limit of {host}: {reply}", out_of_quota=True)
    if reply.permanent:
        return Refused(_refusal(connection, what, reply))
    return Deferred(f"{host} does not take {what} at present: {reply}")


def _refusal(connection: Connection, what: str, reply: Reply) -> str:
    return f"{connection.settings.host} refused {what}: {reply}"
