"""Plans when the customers write and which of them the colleague answers, and writes their mail."""

import random
import time
from dataclasses import dataclass, replace
from typing import Any

from tests.support.calls import FROM, mail

MAIL_HOST = "mx.example.com"
# The shares of the customers whom the colleague answers soon after their mail arrives, whom the colleague
# answers while an agent is writing to them too, and who write a second time.
EARLY_SHARE, RACING_SHARE, SECOND_MAIL_SHARE = 0.1, 0.15, 0.1
LONGEST_DELAY_SECONDS = 6
# About as long as an agent takes to write.
LONGEST_RACING_SECONDS = 2


@dataclass(frozen=True)
class Question:
    """A customer's mail. Its times are in seconds from the start of the run."""

    message_id: str
    customer: str
    at: float
    # The Message-ID of the customer's first mail, if this is the second.
    follows: str | None = None
    # The colleague answers either at this time, or this long after an agent has begun to write.
    colleague_at: float | None = None
    colleague_races_after: float | None = None


def plan_questions(count: int, per_second: float, choices: random.Random, burst: int = 0) -> list[Question]:
    """Return `count` mails in the order of their arrival. The first `burst` of them come all at once."""
    questions: list[Question] = []
    while (number := len(questions)) < count:
        customer, message_id = f"customer-{number}@example.org", f"<question-{number}@example.org>"
        at = max(0, number - burst + choices.random()) / per_second
        later, kind = at + choices.uniform(0.1, LONGEST_DELAY_SECONDS), choices.random()
        question = Question(message_id, customer, at)
        if kind < EARLY_SHARE:
            question = replace(question, colleague_at=later)
        elif kind < EARLY_SHARE + RACING_SHARE:
            question = replace(question, colleague_races_after=choices.uniform(0, LONGEST_RACING_SECONDS))
        questions.append(question)
        if kind > 1 - SECOND_MAIL_SHARE:
            questions.append(Question(f"<question-{number + 1}@example.org>", customer, later, message_id))
    return sorted(questions[:count], key=lambda question: question.at)


def left_to_agents(questions: list[Question]) -> int:
    """Return the least number of replies that the agents will send: one for each customer of theirs."""
    theirs = [one for one in questions if one.colleague_at is None and one.colleague_races_after is None]
    return len({one.customer for one in theirs})


def customer_mail(question: Question) -> Any:
    return mail(
        f"{'Re: ' if question.follows else ''}Order of {question.customer}",
        "One more thing." if question.follows else "Where is my order?",
        sender=question.customer,
        Message_ID=question.message_id,
        In_Reply_To=question.follows,
        References=question.follows,
        Authentication_Results=f"{MAIL_HOST}; dmarc=pass header.from=example.org",
    )


def answer_as_colleague(client: Any, question: Question) -> float | None:
    """Do what a mail program does, and return the time at which the answer was in Sent.

    Return None if the mailbox shows that an agent has dealt with the mail.
    """
    client.select_folder("INBOX")
    uids = client.search(["UNANSWERED", "HEADER", "Message-ID", question.message_id])
    if not uids:
        return None
    answer = mail(
        f"Re: Order of {question.customer}",
        "It is on its way.",
        sender=FROM,
        To=question.customer,
        Message_ID=colleague_message_id(question),
        In_Reply_To=question.message_id,
        References=question.message_id,
    )
    client.append("Sent", answer, ["\\Seen"])
    answered_at = time.time()
    client.add_flags(uids, ["\\Answered", "\\Seen"])
    return answered_at


def colleague_message_id(question: Question) -> str:
    return question.message_id.replace("question", "colleague")
