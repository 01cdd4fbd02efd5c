"""Gathers what the SMTP server and Dovecot hold after a run, and what Mailward says about it."""

from collections import Counter
from dataclasses import dataclass
from uuid import UUID

from benchmarks.faults.database import query
from benchmarks.faults.desk.people import Question
from benchmarks.faults.desk.running import Desk
from tests.support.calls import FROM
from tests.support.person import ARCHIVE, INBOX, SENT, Person


@dataclass(frozen=True)
class Submitted:
    """A reply that the SMTP server took."""

    message_id: str
    answers: str
    recipients: list[str]


@dataclass(frozen=True)
class Reply:
    """Mailward's record of an agent's reply."""

    message_id: str
    answers: str
    status: str
    accepted_at: float
    # When the send worker took it, after the last look.
    left_at: float | None


@dataclass
class Evidence:
    """Mails are named by their Message-IDs, and times are in Unix seconds."""

    questions: list[Question]
    # When the colleague's answer to a customer's mail was in Sent.
    colleague_answers: dict[str, float]
    # From the servers.
    submitted: list[Submitted]
    in_sent: Counter[str]
    in_inbox_or_archive: Counter[str]
    flagged_answered: set[str]
    # From Mailward's database.
    replies: list[Reply]
    stored: Counter[str]
    stored_at: dict[str, float]


def gather(desk: Desk, questions: list[Question]) -> Evidence:
    person = Person(desk.dovecot, FROM)
    received = person.list(INBOX) + person.list(ARCHIVE)
    stored = query(desk.product, "SELECT internet_message_id, received_at FROM inboxes_message")
    submitted = [(one.mail, one.recipients) for one in desk.smtp.sent]
    return Evidence(
        questions=questions,
        colleague_answers=desk.colleague_answers,
        submitted=[
            Submitted(str(mail["Message-ID"]), str(mail["In-Reply-To"]), to) for mail, to in submitted
        ],
        in_sent=Counter(str(one.mail["Message-ID"]) for one in person.list(SENT)),
        in_inbox_or_archive=Counter(str(one.mail["Message-ID"]) for one in received),
        flagged_answered={str(one.mail["Message-ID"]) for one in received if "\\answered" in one.flags},
        replies=_replies(desk),
        stored=Counter(message_id for message_id, _ in stored),
        stored_at={message_id: at.timestamp() for message_id, at in stored},
    )


def _replies(desk: Desk) -> list[Reply]:
    sql = 'SELECT uid, "references", status, created_at, left_at FROM email_tools_outboundmessage'
    return [
        Reply(
            _message_id(uid), references[-1], status, created_at.timestamp(), left_at and left_at.timestamp()
        )
        for uid, references, status, created_at, left_at in query(desk.product, sql)
    ]


def _message_id(uid: UUID) -> str:
    return f"<{uid}@{FROM.partition('@')[2]}>"
