"""Each check of the desk in `make faults` can fail, and fails only for its own cause."""

import os
import random
import socket
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import pytest

from benchmarks.faults.desk import outcomes, people, resources, soak
from benchmarks.faults.desk.evidence import Evidence, Reply, Submitted
from benchmarks.faults.report import Report
from tests.support.calls import ADA, BO

QUESTION, SECOND, COLLEAGUE, REPLY = "<question-0@x>", "<question-1@x>", "<colleague-0@x>", "<reply@x>"
SENT = Reply(REPLY, QUESTION, "sent", accepted_at=100, left_at=120)
SUBMITTED = Submitted(REPLY, QUESTION, [ADA])


def run_with(**changes):
    """The evidence of a run in which an agent answered one mail, apart from these changes."""
    flawless = Evidence(
        questions=[people.Question(QUESTION, ADA, 0)],
        colleague_answers={},
        submitted=[SUBMITTED],
        in_sent=Counter([REPLY]),
        in_inbox_or_archive=Counter([QUESTION]),
        flagged_answered={QUESTION},
        replies=[SENT],
        stored=Counter([QUESTION]),
        stored_at={},
    )
    return replace(flawless, **changes)


def colleague(at, stored_at):
    return {
        "colleague_answers": {QUESTION: at},
        "in_sent": Counter([REPLY, COLLEAGUE]),
        "stored_at": {COLLEAGUE: stored_at},
    }


def missed(evidence, most_unknown=1):
    report = Report("")
    outcomes.add_results(report, evidence, most_unknown=most_unknown)
    return report.missed


UNKNOWN = {"replies": [replace(SENT, status="unknown")], "in_sent": Counter()}


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({}, outcomes.BY_AGENT),
        (UNKNOWN, outcomes.UNKNOWN_LEFT),
        ({**UNKNOWN, "submitted": []}, outcomes.UNKNOWN_NOT_LEFT),
        ({**colleague(50, 51), "submitted": [], "replies": []}, outcomes.BY_COLLEAGUE),
        (colleague(118, 121), outcomes.AFTER_LOOK),
    ],
)
def test_a_harmless_outcome_is_counted_and_passes(changes, outcome):
    assert outcomes.outcomes(run_with(**changes)) == {QUESTION: outcome}
    assert missed(run_with(**changes)) == []


@pytest.mark.parametrize(
    ("changes", "failures"),
    [
        ({"submitted": [], "replies": []}, ["Left unanswered"]),
        (colleague(110, 111), [outcomes.OVERLOOKED]),
        (colleague(90, 130), [outcomes.OVERLOOKED]),
        ({"in_inbox_or_archive": Counter()}, ["Lost"]),
        ({"stored": Counter()}, ["Lost"]),
        ({"in_inbox_or_archive": Counter({QUESTION: 2})}, ["Twice in the mailbox"]),
        ({"stored": Counter({QUESTION: 2})}, ["Twice in the mailbox"]),
        ({"submitted": [SUBMITTED, SUBMITTED]}, ["Answered twice"]),
        ({"submitted": [replace(SUBMITTED, recipients=[BO])]}, ["Left unanswered", "Reply to the wrong"]),
        ({"submitted": []}, ["Left unanswered", "Reply whose status is untrue"]),
        ({"replies": [replace(SENT, status="cancelled")]}, ["Reply whose status is untrue"]),
        ({"in_sent": Counter({REPLY: 2})}, ["Twice in Sent"]),
        ({"in_sent": Counter()}, ["Not in Sent"]),
        ({"flagged_answered": set()}, ["Not `\\Answered`"]),
    ],
)
def test_each_failure_is_noticed(changes, failures):
    for goal, failure in zip(missed(run_with(**changes)), failures, strict=True):
        assert goal.startswith(failure)


def test_an_unknown_reply_needs_a_fault_as_its_cause():
    assert missed(run_with(**UNKNOWN), most_unknown=0) == [
        "no reply is `unknown` without a fault as its cause"
    ]


def test_a_reply_answers_the_earlier_mail_of_its_customer_but_not_a_later_one():
    questions = [people.Question(QUESTION, ADA, 0), people.Question(SECOND, ADA, 1, follows=QUESTION)]
    to_first = run_with(questions=questions)
    to_second = run_with(questions=questions, submitted=[replace(SUBMITTED, answers=SECOND)])

    assert outcomes.outcomes(to_first) == {QUESTION: outcomes.BY_AGENT, SECOND: outcomes.UNANSWERED}
    assert outcomes.outcomes(to_second) == {QUESTION: outcomes.BY_AGENT, SECOND: outcomes.BY_AGENT}


def test_the_seed_decides_what_people_do():
    first, again, other = (people.plan_questions(50, 3, random.Random(seed)) for seed in (1, 1, 2))

    assert first == again != other
    assert len({question.message_id for question in first}) == 50


@pytest.mark.parametrize("figure", resources.FIGURES)
def test_the_soak_notices_growth_but_not_a_short_peak(figure):
    usual, grown = (
        {"web": Counter()},
        {"web": Counter({figure: 6_000_000 if figure == resources.MEMORY else 4})},
    )
    peak, growth = Report(""), Report("")

    soak.add_growth(peak, [usual] * 3, [usual, usual, grown])
    soak.add_growth(growth, [usual] * 3, [usual, grown, grown])

    assert (peak.missed, growth.missed) == ([], [f"{figure} of the web: no growth"])


def test_connections_are_counted_by_their_server():
    with socket.create_server(("127.0.0.1", 0)) as server, ExitStack() as connections:
        for _ in range(4):
            connections.enter_context(socket.create_connection(server.getsockname()))

        held = resources.held_by([os.getpid()], {server.getsockname()[1]: resources.IMAP})

    assert (held[resources.IMAP], held[resources.REDIS]) == (4, 0)
    assert held[resources.MEMORY] > 1e6 and held[resources.OPEN_FILES] > 0
