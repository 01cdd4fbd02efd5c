"""Judges a run of the desk: who answered each customer's mail, and what went wrong."""

from collections import Counter

from benchmarks.faults.desk.evidence import Evidence, Reply
from benchmarks.faults.desk.people import Question, colleague_message_id
from benchmarks.faults.report import Report

# A reply needs no look of its own if the mailbox was polled within this time. See docs/following.md.
FRESH_LOOK_SECONDS = 5
# Mailward's times are taken inside transactions, which others see a moment later.
COMMIT_SECONDS = 1

BY_AGENT, BY_COLLEAGUE = "Answered by an agent", "Answered by the colleague"
AFTER_LOOK = "Answered by both: the colleague after our last look"
OVERLOOKED = "Answered by both: Mailward had seen the colleague's answer, or had not looked"
UNKNOWN_LEFT, UNKNOWN_NOT_LEFT = "Reply `unknown`, had left", "Reply `unknown`, had not"
UNANSWERED = "Left unanswered"
_HARMLESS = [BY_AGENT, BY_COLLEAGUE, AFTER_LOOK, UNKNOWN_LEFT, UNKNOWN_NOT_LEFT]


def outcomes(evidence: Evidence) -> dict[str, str]:
    """Return the one outcome of each customer's mail, by its Message-ID."""
    return {question.message_id: _outcome(question, evidence) for question in evidence.questions}


def _outcome(question: Question, evidence: Evidence) -> str:
    # A reply to the customer's second mail answers the first too.
    ids = {question.message_id}
    ids.update(other.message_id for other in evidence.questions if other.follows == question.message_id)
    left = {
        one.message_id
        for one in evidence.submitted
        if one.answers in ids and one.recipients == [question.customer]
    }
    replies = [reply for reply in evidence.replies if reply.answers in ids]
    unknown = {reply.message_id for reply in replies if reply.status == "unknown"}
    if evidence.in_sent[colleague_message_id(question)]:
        if any(_overlooks_colleague(one, question, evidence) for one in replies if one.message_id in left):
            return OVERLOOKED
        return AFTER_LOOK if left else BY_COLLEAGUE
    if left:
        return BY_AGENT if left - unknown else UNKNOWN_LEFT
    return UNKNOWN_NOT_LEFT if unknown else UNANSWERED


def _overlooks_colleague(reply: Reply, question: Question, evidence: Evidence) -> bool:
    """Return whether Mailward had stored the colleague's answer when the reply left, or should have.

    The last look begins either after the reply was accepted, or shortly before it leaves.
    """
    if reply.left_at is None:  # Mailward says that it never left.
        return True
    stored_at = evidence.stored_at.get(colleague_message_id(question))
    if stored_at is not None and stored_at < reply.left_at - COMMIT_SECONDS:
        return True
    earliest_look = min(reply.accepted_at, reply.left_at - FRESH_LOOK_SECONDS)
    return evidence.colleague_answers[question.message_id] < earliest_look - COMMIT_SECONDS


def failures(evidence: Evidence) -> dict[str, list[str]]:
    """Return the Message-IDs of the mails with each kind of failure."""
    outcome = outcomes(evidence)
    customers = {question.message_id: question.customer for question in evidence.questions}
    answers = Counter(one.answers for one in evidence.submitted)
    left = {one.message_id for one in evidence.submitted}
    sent = [reply for reply in evidence.replies if reply.status == "sent"]
    may_have_left = {reply.message_id for reply in evidence.replies if reply.status in ("sent", "unknown")}
    kept, stored = evidence.in_inbox_or_archive, evidence.stored
    return {
        UNANSWERED: [one for one in outcome if outcome[one] == UNANSWERED],
        OVERLOOKED: [one for one in outcome if outcome[one] == OVERLOOKED],
        "Lost, from the mailbox or from Mailward": [
            one for one in customers if not (kept[one] and stored[one])
        ],
        "Twice in the mailbox or in Mailward": [one for one, copies in (kept | stored).items() if copies > 1],
        "Answered twice by agents": [one for one, count in answers.items() if count > 1],
        "Reply to the wrong address": [
            one.message_id for one in evidence.submitted if one.recipients != [customers.get(one.answers)]
        ],
        "Reply whose status is untrue": sorted(
            (left - may_have_left) | ({reply.message_id for reply in sent} - left)
        ),
        "Twice in Sent": [one for one, copies in evidence.in_sent.items() if copies > 1],
        "Not in Sent": [reply.message_id for reply in sent if not evidence.in_sent[reply.message_id]],
        "Not `\\Answered`": [
            reply.answers for reply in sent if reply.answers not in evidence.flagged_answered
        ],
    }


def add_results(report: Report, evidence: Evidence, *, most_unknown: int) -> None:
    """`most_unknown` is the number of replies that the run's faults can have cut off at their final dot."""
    counts, failed = Counter(outcomes(evidence).values()), failures(evidence)
    rows = [["From customers", len(evidence.questions)], *([name, counts[name]] for name in _HARMLESS)]
    report.table(["Mails", "Count"], rows)
    report.table(["Failure", "Count"], [[name, len(mails)] for name, mails in failed.items()])
    for name, mails in failed.items():
        report.require(not mails, f"{name}: {' '.join(mails[:10])}")

    left = {one.message_id for one in evidence.submitted}
    statuses = Counter(reply.status for reply in evidence.replies)
    had_left = sum(reply.status == "unknown" and reply.message_id in left for reply in evidence.replies)
    report.note(
        f"Agents' replies: {statuses['sent']} `sent`, {statuses['cancelled']} `cancelled` as outdated, "
        f"{statuses['failed']} `failed`, {had_left} `unknown` that had left, and "
        f"{statuses['unknown'] - had_left} `unknown` that had not."
    )
    report.require(statuses["unknown"] <= most_unknown, "no reply is `unknown` without a fault as its cause")
