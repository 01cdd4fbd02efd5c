"""What an SMTP server's reply means.

Hosts agree on no code for a used-up quota or for the cause of a refused login, so those are also
recognised by the words that the large hosts use.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from inboxes.imap import refusals

# The enhanced status codes (RFC 3463) that say that an address does not exist.
NO_SUCH_ADDRESS = ("5.1.1", "5.1.2", "5.1.3", "5.1.10")

_STATUS = re.compile(r"#?([245]\.\d{1,3}\.\d{1,3})(?![\d.])")
_ADDRESS = re.compile(r"\S*@\S*")
# A limit on what this account sends.
_SENDING_LIMIT = re.compile(
    r"(send(ing|er)?|submission|relay|outgoing|outbound|daily|hourly|rate|per.(hour|day))\W?(limit|quota)"
    r"|too (many (messages|e?-?mails)|much mail)|(messages|e?-?mails|recipients) per (minute|hour|day)"
    r"|(exceeded|reached) your [\w ]{0,30}(limit|quota)|unusual sending activity",
    re.IGNORECASE,
)
# After RCPT, these words could also mean the recipient's mailbox.
_ANY_LIMIT = re.compile(
    r"quota|limits? (\w+ ){0,2}(exceeded|reached)|exceeded (\w+ ){0,3}limit", re.IGNORECASE
)
_SIZE_LIMIT = re.compile(r"\bsize\b|too (large|big|long)|\blength\b", re.IGNORECASE)
_SMTP_IS_OFF = re.compile(
    r"SmtpClientAuthentication is disabled|SMTP[\w ]{0,20} (disabled|not enabled)", re.I
)


@dataclass(frozen=True)
class Reply:
    """A reply, with its text on one line and free of our secrets."""

    code: int
    text: str

    def __str__(self) -> str:
        return f"{self.code} {self.text}".strip()

    @property
    def ok(self) -> bool:
        return 200 <= self.code < 300

    @property
    def permanent(self) -> bool:
        return 500 <= self.code < 600

    @property
    def status(self) -> str:
        """The enhanced status code, such as 5.1.1, or "" if the reply has none."""
        found = _STATUS.match(self.text)
        return found[1] if found else ""


def wants_login(reply: Reply) -> bool:
    """Whether the server no longer accepts the login, as when the session's OAuth token has expired."""
    return reply.code in (530, 534, 535, 538) and reply.status not in NO_SUCH_ADDRESS


def means_quota(reply: Reply, host: str, *, to_recipient: bool) -> bool:
    """Whether a 5xx reply only says that this account has sent too much for now."""
    words = _ADDRESS.sub("", reply.text)
    if not reply.permanent or reply.status in NO_SUCH_ADDRESS:
        return False
    if reply.status in ("5.3.4", "5.2.3") or _SIZE_LIMIT.search(words):
        return False
    if to_recipient and reply.status in ("5.2.1", "5.2.2"):  # The recipient's own mailbox or rate.
        return False
    if reply.status == "5.4.5" or _SENDING_LIMIT.search(words):
        return True
    if to_recipient:
        return False
    if _ANY_LIMIT.search(words):
        return True
    # Microsoft also uses its code for other faults, and then names them, as in SendAsDeniedException.
    microsoft = (reply.code, reply.status) == (554, "5.2.0") and "Exception" not in words
    return microsoft or (host, reply.code, reply.status) == ("smtp.mail.me.com", 550, "5.7.1")


def means_no_such_recipient(reply: Reply) -> bool:
    """Whether a reply to RCPT suppresses the address. Postfix also reports a bad sender only then."""
    about_sender = re.search(r"\bsender (address|verif)", reply.text, re.IGNORECASE)
    return reply.status in NO_SUCH_ADDRESS and not about_sender


def new_message_id(reply: Reply, known: Collection[str]) -> str:
    """Return the Message-ID that the reply to a mail names, unless it is a `known` id or address."""
    ignored = {name.strip("<>").lower() for name in known}
    for name in re.findall(r"<([^<>\s@]{1,180}@[^<>\s@]{1,180})>", reply.text):
        if name.lower() not in ignored:
            return f"<{name}>"
    return ""


def login_advice(reply: Reply, *, oauth: bool) -> str:
    """Return what to do about a refused login."""
    if _SMTP_IS_OFF.search(reply.text):
        return (
            "SMTP is switched off for this mailbox or its tenant. Ask its admin to allow authenticated SMTP."
        )
    if advice := refusals.known_cause(reply.text):
        return advice
    if reply.status == "5.7.139":
        return (
            "Microsoft blocks this login. Ask the tenant's admin to allow authenticated SMTP, and use OAuth."
        )
    if oauth:
        return "Check the user name, and that the OAuth grant allows sending (at Microsoft, SMTP.Send)."
    return "Check the user name and password. Many hosts need an app password, and Microsoft 365 needs OAuth."
