"""Runs the desk while workers are killed, Redis is wiped, and PostgreSQL and Dovecot restart."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from benchmarks.faults import outages
from benchmarks.faults.desk import agents, celery_workers, evidence, outcomes, people
from benchmarks.faults.desk.running import Desk, Event, open_desk
from benchmarks.faults.report import Report

MAILS_PER_SECOND = 2
# One kill in this many is of a Celery worker. Each stops all sending or all polling until a lease runs out.
KILLS_PER_CELERY_KILL = 7
# Each outage happens once, and once more for this many mails.
MAILS_PER_OUTAGE = 300
# The kills are spread over this share of the work, so that none is left over at the end.
KILLING_SHARE = 0.8
# A fault can cut off one reply on each of the account's connections.
SMTP_CONNECTIONS = 2


def run(mails: int, kills: int, seed: int) -> Report:
    choices = random.Random(seed)
    questions = people.plan_questions(mails, MAILS_PER_SECOND, choices)
    replies = int(people.left_to_agents(questions) * KILLING_SHARE)
    celery_kills, rounds = kills // KILLS_PER_CELERY_KILL, 1 + mails // MAILS_PER_OUTAGE
    with open_desk(
        seed,
        agents.plan_kills(kills - celery_kills, replies, choices),
        celery_workers.plan_kills(celery_kills, replies, choices),
    ) as desk:
        start = time.monotonic()
        desk.work(questions, _plan_outages(desk, rounds, questions[-1].at, choices))
        seconds = time.monotonic() - start
        found = evidence.gather(desk, questions)

    report = Report("The desk under faults")
    send_kills = sum(n for at, n in desk.celery.killed.items() if celery_workers.MOMENTS[at] == "send")
    outcomes.add_results(report, found, most_unknown=SMTP_CONNECTIONS * (send_kills + rounds))
    report.note(_kills("agent workers", desk.agents.killed, agents.MOMENTS.values()))
    report.note(_kills("Celery workers", desk.celery.killed, celery_workers.MOMENTS))
    report.note(f"Wipes of Redis, crashes of PostgreSQL and restarts of Dovecot: {rounds} each.")
    report.note(f"From the first mail until all work was done: {seconds:.0f} s.")
    report.require(desk.agents.killed.total() + desk.celery.killed.total() == kills, "each kill happens")
    return report


def _plan_outages(desk: Desk, rounds: int, seconds: float, choices: random.Random) -> list[Event]:
    actions: list[Callable[[], None]] = [
        partial(outages.wipe_redis, desk.product),
        partial(outages.crash_postgres, desk.product),
        desk.restart_dovecot,
    ]
    actions *= rounds
    choices.shuffle(actions)
    return [(seconds * (index + 1) / (len(actions) + 1), action) for index, action in enumerate(actions)]


def _kills(victims: str, killed: Counter[str], moments: Iterable[str]) -> str:
    details = ", ".join(f"{killed[moment]} {moment}" for moment in dict.fromkeys(moments))
    return f"Kills of {victims}: {killed.total()} ({details})."
