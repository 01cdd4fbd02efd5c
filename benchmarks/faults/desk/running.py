"""Sets the desk up on real servers, and lets its people and workers act until nothing is left to do."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.environment import environment, mailbox, wait_for_idle
from benchmarks.faults import outages
from benchmarks.faults.database import query
from benchmarks.faults.desk import people
from benchmarks.faults.desk.agents import WORKERS, Agents, Kill
from benchmarks.faults.desk.celery_workers import CeleryWorkers
from benchmarks.faults.desk.people import Question
from tests.support.calls import FROM
from tests.support.idle_proxy import IdleProxy
from tests.support.person import ARCHIVE, SENT, Person
from tests.support.smtp import Submission

# An action, and when it is due in seconds from the start of the run.
Event = tuple[float, Callable[[], object]]

# The run stops waiting when no work has moved for this long. What is missing then counts against it.
STALLED_SECONDS = 120
_WORK_LEFT = """
    SELECT %s - (SELECT count(*) FROM inboxes_message WHERE from_address LIKE 'customer-%%'),
        (SELECT count(*) FROM inboxes_thread WHERE status = 'open'),
        (SELECT count(*) FROM email_tools_outboundmessage WHERE status IN ('queued', 'sending')),
        (SELECT count(*) FROM inboxes_mailboxjob WHERE due_at IS NOT NULL)
"""


@dataclass
class Desk:
    product: Any
    dovecot: Any
    # Mailward reaches Dovecot through this proxy. The colleague does not.
    imap_proxy: Any
    smtp: Any
    # The web server's and the scheduler's processes.
    services: dict[str, Any]
    celery: CeleryWorkers
    agents: Agents
    # When the colleague's answer was in Sent, by the Message-ID of the customer's mail.
    colleague_answers: dict[str, float] = field(default_factory=dict)
    # The colleague waits while Dovecot restarts, so that no answer is left half made.
    _dovecot_is_up: threading.Lock = field(default_factory=threading.Lock)

    def work(self, questions: list[Question], events: Sequence[Event] = ()) -> None:
        """Have the customers and the colleague write, cause the `events`, and wait for the outcome."""
        customers = [
            (one.at, partial(self.dovecot.deliver, FROM, people.customer_mail(one))) for one in questions
        ]
        colleague = [
            (one.colleague_at, partial(self._answer_as_colleague, one))
            for one in questions
            if one.colleague_at is not None
        ]
        timelines: list[Sequence[Event]] = [customers, colleague, events]
        interrupted = threading.Event()
        with ThreadPoolExecutor(len(timelines)) as pool, self._colleague_racing(questions):
            try:
                list(pool.map(partial(_play, time.monotonic(), interrupted), timelines))
            finally:
                interrupted.set()
            self._wait_for_outcome(len(questions))

    @contextmanager
    def _colleague_racing(self, questions: list[Question]) -> Iterator[None]:
        """Have the colleague answer some mails just while an agent does, however fast the machine is."""
        contested = {one.customer: one for one in questions if one.colleague_races_after is not None}
        answers: list[Future[None]] = []

        def answer_soon(question: Question) -> None:
            time.sleep(question.colleague_races_after or 0)
            self._answer_as_colleague(question)

        def on_writing(customer: str) -> None:
            if question := contested.pop(customer, None):
                answers.append(pool.submit(answer_soon, question))

        with ThreadPoolExecutor(WORKERS) as pool:
            self.agents.on_writing = on_writing
            try:
                yield
            finally:
                contested.clear()
        for answer in answers:
            answer.result()

    def restart_dovecot(self) -> None:
        with self._dovecot_is_up:
            outages.restart_dovecot(self.dovecot)

    def _answer_as_colleague(self, question: Question) -> None:
        with self._dovecot_is_up, self.dovecot.client(FROM) as client:
            if answered_at := people.answer_as_colleague(client, question):
                self.colleague_answers[question.message_id] = answered_at

    def _wait_for_outcome(self, mails: int) -> None:
        last, moved_at = None, time.monotonic()
        while time.monotonic() < moved_at + STALLED_SECONDS:
            [left] = query(self.product, _WORK_LEFT, mails)
            if max(left) <= 0:
                return
            if left != last:
                last, moved_at = left, time.monotonic()
            time.sleep(1)


def _play(start: float, interrupted: threading.Event, events: Iterable[Event]) -> None:
    for at, action in sorted(events, key=lambda event: event[0]):
        if interrupted.wait(start + at - time.monotonic()):
            return
        action()


@contextmanager
def open_desk(
    seed: int, agent_kills: Iterable[Kill] = (), celery_kills: dict[str, list[int]] | None = None
) -> Iterator[Desk]:
    """Yield a desk whose workers are all waiting for the first mail."""
    with (
        environment() as (product, dovecot),
        Submission(dovecot.certificates) as smtp,
        IdleProxy(dovecot) as imap_proxy,
    ):
        Person(dovecot, FROM).create(SENT, ARCHIVE)
        inbox = {"name": "support", "port": imap_proxy.port, "sync": "two_way", "idle": True}
        agent = product.agent(
            integration={"provider": "mailbox", "inbox": "support"},
            inbox=mailbox(
                product, dovecot, FROM, trusted_authserv_id=people.MAIL_HOST, **inbox, **smtp.inbox_keys
            ),
            inboxes=["support"],
            key={"context": "webhook", "allow_tools": True, "issues_tokens": True},
            hourly_limit=1_000_000,
        )
        celery = CeleryWorkers(product, celery_kills or {})
        celery.watch(smtp, imap_proxy)
        services = {"beat": product.start("beat"), "web": product.web()}
        with Agents(product, agent.key, seed, agent_kills) as agents:
            agents.wait_until_started()
            wait_for_idle(product, 1)
            yield Desk(product, dovecot, imap_proxy, smtp, services, celery, agents)
