"""Runs the desk without faults, and checks that Mailward's processes hold no more at the end than before."""

import random
from collections import Counter
from functools import partial
from statistics import median_low

from benchmarks.faults.desk import evidence, outcomes, people, resources
from benchmarks.faults.desk.running import Desk, open_desk
from benchmarks.faults.report import Report

MAILS_PER_SECOND = 0.75
# So many mails come at once at the start, so that pools of threads and connections grow during the warm-up.
BURST = 20
# The two stretches that are compared, as shares of the run. Each figure is the median of a stretch.
AFTER_WARM_UP, AT_THE_END = (0.3, 0.5), (0.8, 1.0)
SAMPLES_PER_STRETCH = 41
# What a process may gain. Pools open connections on demand, and a poll holds some only while it runs.
ALLOWED_MEGABYTES, ALLOWED_COUNT = 5, 3

# The figures of each process, by its name.
Sample = dict[str, Counter[str]]


def run(minutes: float, seed: int) -> Report:
    seconds = minutes * 60
    count = BURST + int(seconds * MAILS_PER_SECOND)
    questions = people.plan_questions(count, MAILS_PER_SECOND, random.Random(seed), BURST)
    early: list[Sample] = []
    late: list[Sample] = []
    with open_desk(seed) as desk:
        pids = _pids(desk)
        sampling = [
            (
                seconds * (start + (end - start) * turn / SAMPLES_PER_STRETCH),
                partial(_sample, desk, pids, samples),
            )
            for (start, end), samples in ((AFTER_WARM_UP, early), (AT_THE_END, late))
            for turn in range(SAMPLES_PER_STRETCH)
        ]
        desk.work(questions, sampling)
        last_pids = _pids(desk)
        found = evidence.gather(desk, questions)

    report = Report(f"The desk for {minutes:g} min without faults")
    outcomes.add_results(report, found, most_unknown=0)
    add_growth(report, early, late)
    report.require(pids == last_pids, "no process ends or is replaced")
    return report


def _pids(desk: Desk) -> dict[str, list[int]]:
    workers = {f"{group} worker": process for group, process in desk.celery.processes.items()}
    return {name: desk.product.family(process) for name, process in (desk.services | workers).items()}


def _sample(desk: Desk, pids: dict[str, list[int]], samples: list[Sample]) -> None:
    ports = {
        desk.product.postgres.port: resources.DATABASE,
        desk.product.redis.port: resources.REDIS,
        desk.imap_proxy.port: resources.IMAP,
    }
    samples.append({name: resources.held_by(family, ports) for name, family in pids.items()})


def add_growth(report: Report, early: list[Sample], late: list[Sample]) -> None:
    rows = []
    for name in early[0]:
        row = [name]
        for figure in resources.FIGURES:
            before, after = (median_low(one[name][figure] for one in samples) for samples in (early, late))
            if figure == resources.MEMORY:
                row.append(f"{before / 1e6:.1f} → {after / 1e6:.1f} MB")
                is_flat = after - before <= ALLOWED_MEGABYTES * 1e6
            else:
                row.append(f"{before} → {after}")
                is_flat = after - before <= ALLOWED_COUNT
            report.require(is_flat, f"{figure} of the {name}: no growth")
        rows.append(row)
    report.table(["After warm-up → at the end", *resources.FIGURES], rows)
