"""Measures the time from a mail reaching a mailbox until an agent's instant reply reaches the SMTP server.

One agent reads all the mailboxes, with IDLE and two-way sync, and sends through the first of them. Its
workers wait on claims. Mail arrives at random times, whether or not the earlier mail has been answered.
"""

import logging
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median, quantiles
from typing import Any

from benchmarks.environment import MANY_IMAP_SESSIONS, environment, mailbox, query, wait_for_idle
from benchmarks.speed.results import Result
from tests.support.calls import mail, unique
from tests.support.smtp import Submission
from tests.support.waiting import until

TARGET_SECONDS = 2
_STEPS = """
    SELECT mail.subject, mail.received_at, claim.at, reply.created_at
    FROM inboxes_message mail
    JOIN activity_activity claim ON claim.mail_id = mail.uid AND claim.type = 'thread.claimed'
    JOIN email_tools_outboundmessage reply ON reply.subject = 'Re: ' || mail.subject
"""


def _set_up(product: Any, dovecot: Any, smtp: Any, users: list[str]) -> Any:
    """Create the inboxes and their agent, and return the agent."""
    for user in users:
        with dovecot.client(user) as client:
            client.create_folder("Sent")
    keys = {"idle": True, "sync": "two_way", **smtp.inbox_keys}
    first, *others = (mailbox(product, dovecot, user, name=user, **keys) for user in users)
    product.apply(inboxes=others)
    return product.agent(
        integration={"provider": "mailbox", "inbox": users[0], "from_address": users[0]},
        inbox=first,
        inboxes=users,
        key={"issues_tokens": True},
        allowlist=["*"],
        hourly_limit=100_000,
    )


def _work(agent: Any, stop: threading.Event) -> None:
    while not stop.is_set():
        response = agent.api("POST", "/api/v1/claims", {"wait_seconds": 20})
        assert response.status_code == 200, response.content
        result = response.json()
        if claim := result["claim"]:
            agent.using(result["run_token"]).call("reply_email", id=claim["message_id"], body_text="Yes.")


@contextmanager
def _workers(agent: Any, count: int) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor(count) as threads:
        workers = [threads.submit(_work, agent, stop) for _ in range(count)]
        try:
            yield
        finally:
            stop.set()
            for worker in workers:
                worker.result()  # Raises the worker's error, if it had one.


def _deliver(dovecot: Any, users: list[str], count: int, rate: float) -> dict[str, float]:
    """Deliver mail to random mailboxes, and return the time of each delivery by its subject."""
    choices, delivered = random.Random(1), {}
    for number in range(count):
        time.sleep(choices.expovariate(rate))
        subject = f"Question {number}"
        raw = mail(subject, sender=f"{unique()}@example.org")
        delivered[subject] = time.time()
        dovecot.deliver(choices.choice(users), raw)
    return delivered


def latency(mailboxes: int, workers: int, mails: int, rate: float) -> Iterator[Result]:
    logging.getLogger("mail.log").disabled = True  # aiosmtpd warns of its own deprecated code at each login.
    users = [f"box{number}@example.com" for number in range(mailboxes)]
    # The tests' installations have short leases, which are renewed far more often than by default.
    settings = {"MAILWARD_LEASE_SECONDS": "120"}
    submitted: dict[str, float] = {}
    with (
        environment("production", MANY_IMAP_SESSIONS, **settings) as (product, dovecot),
        Submission(dovecot.certificates) as smtp,
    ):
        smtp.on_taken = lambda one: submitted.update({one.mail["Subject"].removeprefix("Re: "): time.time()})
        agent = _set_up(product, dovecot, smtp, users)
        product.up()
        wait_for_idle(product, mailboxes)
        with _workers(agent, workers):
            dovecot.deliver(users[0], mail("Warm-up"))  # The first mail loads code in each process.
            until(lambda: submitted, "the first reply")
            delivered = _deliver(dovecot, users, mails, rate)
            until(lambda: delivered.keys() <= submitted.keys(), "all replies", 120)
        assert len(smtp.sent) == mails + 1, "a mail was answered twice"
        # For each mail: when it was delivered, stored, claimed and replied to, and when the reply left.
        times = [
            [delivered[subject], *(step.timestamp() for step in steps), submitted[subject]]
            for subject, *steps in query(product, _STEPS)
            if subject in delivered
        ]
    totals = [submitted[subject] - delivered[subject] for subject in delivered]
    p95 = quantiles(totals, n=20, method="inclusive")[-1]
    yield Result(
        f"From a mail's arrival to its reply at SMTP: {mailboxes} mailboxes, {workers} workers, "
        f"{mails} mails at {rate:g}/s",
        f"p95 {p95:.2f} s (median {median(totals):.2f} s, slowest {max(totals):.2f} s)",
        target=f"p95 under {TARGET_SECONDS} s",
        target_met=p95 < TARGET_SECONDS,
    )
    medians = (median(row[step + 1] - row[step] for row in times) for step in range(4))
    yield Result(
        "The median of each step: stored, claimed, reply accepted, submitted",
        ", ".join(f"{seconds:.2f}" for seconds in medians) + " s",
    )
