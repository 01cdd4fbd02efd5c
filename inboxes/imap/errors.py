"""What can go wrong with a mailbox, and how to recognise a server that asks us to slow down."""

import imaplib
import re
from collections.abc import Iterator
from contextlib import contextmanager

from integrations.lib.errors import UserFacingError

# Only [LIMIT] is standard (RFC 5530). The rest is how Microsoft, Gmail, Yahoo and Dovecot put it.
_THROTTLING = re.compile(
    r"\[LIMIT\]|\[THROTTLED\]|\b(is|are|been|being) throttled|backoff time|rate.?limit|bandwidth limit"
    r"|too many (\w+ )?(connections|requests|commands|logins)|maximum number of connections",
    re.IGNORECASE,
)
_SUGGESTED_WAIT = re.compile(r"backoff time: *(\d{1,12}) *milliseconds", re.IGNORECASE)


class MailboxError(UserFacingError):
    """The mailbox could not be read.

    `refused` is true if the server rejected the login. Trying that again often could lock the account.
    """

    def __init__(self, sentence: str, *, refused: bool = False) -> None:
        super().__init__(sentence)
        self.refused = refused


class GrantEnded(MailboxError):
    """The OAuth server no longer honours the refresh token. Only a new sign-in by the user helps."""

    def __init__(self, sentence: str) -> None:
        super().__init__(sentence, refused=True)


class FolderUnavailable(MailboxError):
    """The server would not open one folder. The connection can still be used for the others."""


class Throttled(MailboxError):
    """The server takes no more commands for now. This says nothing about the login or about any mail."""

    def __init__(self, sentence: str, *, retry_after: float = 0) -> None:
        super().__init__(sentence)
        # The seconds that the server asked us to wait, or 0 if it named none.
        self.retry_after = retry_after


def raise_if_throttled(answer: str) -> None:
    """Raise Throttled if the server's answer asks us to slow down."""
    if not _THROTTLING.search(answer):
        return
    wait = _SUGGESTED_WAIT.search(answer)
    # The answer is not quoted: its figures change each time, and every new error text is a new log entry.
    raise Throttled(
        "The mail server is throttling this account. Mailward waits and then tries again. If this goes on, "
        "poll less often, or close other programs that use the mailbox.",
        retry_after=int(wait[1]) / 1000 if wait else 0,
    ) from None


@contextmanager
def detect_throttling() -> Iterator[None]:
    """Turn a NO, BAD or BYE that tells of throttling into Throttled."""
    try:
        yield
    except imaplib.IMAP4.error as error:
        raise_if_throttled(str(error))
        raise


@contextmanager
def limit_as_refusal() -> Iterator[None]:
    """Undo `detect_throttling` for a write whose answer has no other sign of throttling than [LIMIT].

    That code also refuses a mail that is too large or one keyword too many, and waiting cures neither.
    """
    try:
        yield
    except Throttled as throttled:
        answer = throttled.__context__
        refused = isinstance(answer, imaplib.IMAP4.error) and not isinstance(answer, imaplib.IMAP4.abort)
        if refused and not _THROTTLING.search(str(answer).upper().replace("[LIMIT]", "")):
            raise imaplib.IMAP4.error(str(answer)) from None
        raise
