"""Sends and receives mail while workers, Redis and PostgreSQL are killed, and counts what became of it.

No mail may be lost, duplicated or needlessly left `unknown`.
"""

import queue
import random
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import requests
from celery import Celery

from benchmarks.environment import environment, mailbox, wait_for_idle
from benchmarks.faults import mailboxes, outages
from benchmarks.faults.database import query
from benchmarks.faults.descriptors import open_descriptors
from benchmarks.faults.report import Report
from tests.support.calls import mail, unique
from tests.support.providers import FakeProvider
from tests.support.waiting import until

CLIENTS = 4
# The provider answers slowly, so that each kill interrupts several sends.
PROVIDER_SECONDS = 0.1
# How long to wait, after the last send, for look-ups at the provider to resolve `unknown` mail.
RECONCILE_SECONDS = 40
# Each of the two shared mailboxes gets one mail for this many on the other paths, and at least 10.
MAILS_PER_REPLY = 25
# For this many `--kills`, there is one more kill at each moment of the mailbox path.
KILLS_PER_ROUND = 4
# Leaves out the mail of the mailbox path.
_NUMBERED = "subject LIKE 'Mail %'"
_NOT_POLLED = "SELECT 1 FROM inboxes_inbox WHERE kind = 'imap' AND last_checked_at IS NULL"
# A mailbox with IDLE asks for polls itself, and needs ours only to notice the host's copies in Sent.
_MAKE_DUE = """
    UPDATE inboxes_inbox SET next_poll_at = NULL
    WHERE kind = 'imap' AND (NOT idle OR last_checked_at < now() - interval '5 seconds')
"""


class Provider(FakeProvider):
    """A provider that can do something between taking a mail and answering."""

    def __init__(self) -> None:
        super().__init__(PROVIDER_SECONDS)
        # Each of these is called once, with the port that the next send comes from.
        self.before_answer: queue.SimpleQueue[Callable[[int], None]] = queue.SimpleQueue()

    def answer(self, request: Any) -> Any:
        reply = super().answer(request)
        if request.method == "POST":
            with suppress(queue.Empty):
                self.before_answer.get_nowait()(request.client_port)
        return reply


class FaultRun:
    """One run. Half the mail is sent through each provider. Half is received by push, and half by IMAP.

    Meanwhile, agents reply to the mail in the `shared` mailboxes.
    """

    def __init__(
        self,
        product: Any,
        provider: Any,
        dovecot: Any,
        count: int,
        shared: dict[str, mailboxes.SharedMailbox],
    ) -> None:
        self.shared = shared
        self.product, self.provider, self.dovecot, self.count = product, provider, dovecot, count
        self.query = partial(query, product)
        self.done, self.finished = 0, threading.Event()
        # Only mails with a lower number may be sent yet, so that every fault has mail to interrupt.
        self.released = 0.0
        self.kills = 0
        self.accepted: dict[str, str] = {}
        self.user = f"{unique()}@example.com"
        # The even mails go through the first agent, and the odd ones through the second.
        self.senders = [
            product.declare_agent(provider, {"provider": "postmark"}, hourly_limit=count),
            product.declare_agent(
                provider, {"provider": "resend"}, mailbox(product, dovecot, self.user), hourly_limit=count
            ),
        ]
        product.apply()
        self.workers = [product.start("worker") for _ in range(2)]
        for _ in range(2):
            product.start("beat")

    def run(self, kills: int, seed: int) -> None:
        with ThreadPoolExecutor(2 + len(self.shared)) as background, ThreadPoolExecutor(CLIENTS) as clients:
            polling, faults = (
                background.submit(self.keep_polling),
                background.submit(self.inject_faults, kills, seed),
            )
            replying = [
                background.submit(one.work, lambda: self.done / self.count, _call, self.finished)
                for one in self.shared.values()
            ]
            try:
                wait_for_idle(self.product, len(self.shared))
                # Of the mail that came before a mailbox's first poll, only the newest is imported.
                until(lambda: not self.query(_NOT_POLLED), "the first polls", 120, pause=0.5)
                list(clients.map(self.send_and_receive, range(self.count)))
                faults.result()
                self.wait_for_outcomes()
            finally:
                self.finished.set()
            for task in (polling, *replying):
                task.result()

    def send_and_receive(self, number: int) -> None:
        while number >= self.released:
            if self.finished.wait(0.02):
                return
        subject, agent = f"Mail {number}", self.senders[number % 2]
        response = _retry_until_accepted(lambda: agent.try_send(subject=subject, idempotency_key=subject))
        self.accepted[subject] = response.json()["message_id"]
        raw = mail(subject)
        if number % 2:
            self.dovecot.deliver(self.user, raw)
        else:
            _retry_until_accepted(lambda: agent.hook("inbound", raw, {"Content-Type": "message/rfc822"}))
        self.done = max(self.done, number + 1)

    def keep_polling(self) -> None:
        """Queue the polls every second, where Celery beat does it every minute, so that kills interrupt
        some.
        """
        options = {"max_retries": 0}
        with Celery(broker=self.product.redis.url, broker_transport_options=options) as celery:
            while not self.finished.wait(1):
                with suppress(Exception):  # The database or the broker is down.
                    self.query(_MAKE_DUE)
                    celery.send_task("inboxes.poll_due", queue="poll", retry=False, expires=5)

    def inject_faults(self, kills: int, seed: int) -> None:
        """Cause the faults in random order, spread evenly over the run."""
        faults: list[Callable[[], None]] = [self.kill_a_worker] * kills
        for outage in (outages.wipe_redis, outages.stop_redis, outages.crash_postgres):
            faults.append(partial(outage, self.product))
        random.Random(seed).shuffle(faults)
        self.released = self.count / (len(faults) + 1)
        try:
            for index, fault in enumerate(faults, 1):
                while self.done < self.released:
                    if self.finished.wait(0.02):
                        return
                self.released = self.count * (index + 1) / (len(faults) + 1)
                fault()
        finally:
            self.released = self.count

    def kill_a_worker(self) -> None:
        """Kill the worker whose send next reaches the provider, and start a replacement."""
        killed = threading.Event()

        def kill_sender(port: int) -> None:
            for worker in self.workers:
                family = self.product.family(worker)
                if any(one.local == port for pid in family for one in open_descriptors(pid)):
                    self.product.kill(worker)
                    self.workers.remove(worker)
                    self.workers.append(self.product.start("worker"))
                    self.kills += 1
                    killed.set()
                    return
            self.provider.before_answer.put(kill_sender)  # That send's worker is gone already.

        self.provider.before_answer.put(kill_sender)
        killed.wait(60)

    def statuses(self) -> dict[str, str]:
        return dict(
            self.query(f"SELECT uid::text, status FROM email_tools_outboundmessage WHERE {_NUMBERED}")
        )

    def wait_for_outcomes(self) -> None:
        def all_processed() -> bool:
            stored = self.query(f"SELECT count(*) FROM inboxes_message WHERE {_NUMBERED}")[0][0]
            return stored >= self.count and {"queued", "sending"}.isdisjoint(self.statuses().values())

        def all_looked_up() -> bool:
            """A mail that never reached the provider stays `unknown`, however long the run waits."""
            statuses, left = self.statuses(), {sent.subject for sent in self.provider.sent}
            return all(statuses.get(self.accepted[subject]) != "unknown" for subject in left)

        with suppress(AssertionError):  # What is still missing by then is counted as lost.
            until(all_processed, "all mail", 120 + self.count / 20, pause=1)
            until(all_looked_up, "look-ups", RECONCILE_SECONDS, pause=1)
        with suppress(AssertionError):
            until(
                lambda: all(one.is_settled() for one in self.shared.values()), "the mailboxes", 120, pause=1
            )

    def add_results(self, report: Report) -> None:
        copies, statuses = Counter(sent.subject for sent in self.provider.sent), self.statuses()
        stored = Counter(subject for (subject,) in self.query("SELECT subject FROM inboxes_message"))
        rows: list[list[Any]] = []
        for parity, name in enumerate(["Sent by Postmark", "Sent by Resend"]):
            subjects = [f"Mail {number}" for number in range(parity, self.count, 2)]
            outcomes = Counter(
                (statuses.get(self.accepted[subject]), copies[subject] > 0) for subject in subjects
            )
            unknown = [outcomes["unknown", True], outcomes["unknown", False]]
            lost = len(subjects) - outcomes["sent", True] - sum(unknown)
            twice = sum(copies[subject] > 1 for subject in subjects)
            rows.append([name, len(subjects), outcomes["sent", True], lost, twice, *unknown])
        for parity, name in enumerate(["Received by push", "Received by IMAP"]):
            counts = [stored[f"Mail {number}"] for number in range(parity, self.count, 2)]
            rows.append(
                [name, len(counts), counts.count(1), counts.count(0), sum(n > 1 for n in counts), "", ""]
            )
        headings = [
            "Path",
            "Mails",
            "Done",
            "Lost",
            "Duplicated",
            "`unknown`, had left",
            "`unknown`, had not",
        ]
        report.table(headings, rows)
        cut_off = self.query(
            f"SELECT count(uncertain_since) FROM email_tools_outboundmessage WHERE {_NUMBERED}"
        )
        report.note(f"Kills of a worker during a send: {self.kills}")
        report.note(f"Sends that a fault cut off before their answer was stored: {cut_off[0][0]}")
        postmark, resend = rows[:2]
        # No mail that the provider has may stay `unknown`, because a look-up finds it. With Resend none may
        # at all, because its idempotency key makes a retry safe.
        needlessly_unknown = postmark[5] or resend[5] or resend[6]
        report.require(not needlessly_unknown, "no mail is needlessly left `unknown`")
        report.require(not any(row[3] for row in rows), "no mail is lost")
        report.require(not any(row[4] for row in rows), "no mail is duplicated")
        report.require(cut_off[0][0] > 0, "the faults interrupt some sends")


def _call(agent: Any, tool: str, **arguments: Any) -> Any:
    return _retry_until_accepted(lambda: agent.post(tool, **arguments)).json()


def _retry_until_accepted(call: Callable[[], Any]) -> Any:
    """Repeat a call until it succeeds, as a provider does, or a client with an idempotency key."""

    def attempt() -> Any:
        with suppress(requests.RequestException):
            response = call()
            assert response.ok or response.status_code >= 500, response.text
            return response

    return until(attempt, "the server to take a call", 120)


def run(mails: int, kills: int, seed: int) -> Report:
    report = Report("Providers and mailboxes")
    with Provider() as provider, environment() as (product, dovecot):
        product.web()
        replies, rounds = max(mails // MAILS_PER_REPLY, 10), kills // KILLS_PER_ROUND
        with mailboxes.shared_mailboxes(product, dovecot, replies, rounds) as shared:
            fault_run = FaultRun(product, provider, dovecot, mails, shared)
            fault_run.run(kills, seed)
            fault_run.add_results(report)
            mailboxes.add_results(report, shared)
    return report
