"""The mailbox path of `make faults`: replies by SMTP, with IDLE and two-way sync on Dovecot.

Apart from the faults of the whole run, it kills workers at the three moments when that does most harm.
"""

import itertools
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from email import message_from_bytes
from pathlib import Path
from typing import Any

from benchmarks.environment import mailbox
from benchmarks.faults.database import query
from benchmarks.faults.descriptors import open_descriptors
from benchmarks.faults.report import Report
from tests.support.calls import mail, unique
from tests.support.idle_proxy import IdleProxy
from tests.support.smtp import Submission

HEADINGS = [
    *("Replies by SMTP", "Mails", "Done", "Lost", "Sent twice", "`unknown`, had left", "`unknown`, had not"),
    *("Twice in Sent", "Not in Sent", "Not `\\Answered`", "Stored twice"),
]
# The worker to kill at each moment.
_MOMENTS = {"before the final dot": "send", "after the final dot": "send", "after APPEND": "poll"}


class SharedMailbox:
    """One mailbox, with an agent that replies to each of its mails."""

    def __init__(
        self, product: Any, dovecot: Any, servers: ExitStack, count: int, *, host_files_copy: bool
    ) -> None:
        self.product, self.dovecot, self.count, self.host_files_copy = (
            product,
            dovecot,
            count,
            host_files_copy,
        )
        self.user, self.name = f"{unique()}@example.com", unique("shared")
        # The id of the reply, by the subject of the mail that it answers.
        self.replies: dict[str, str] = {}
        self.kills: Counter[str] = Counter()
        self._kill_at: dict[str, list[int]] = {moment: [] for moment in _MOMENTS}
        self._times_reached = {moment: itertools.count(1) for moment in _MOMENTS}
        with dovecot.client(self.user) as client:
            client.create_folder("Sent")
        self.smtp = servers.enter_context(Submission(dovecot.certificates))
        self.smtp.on_taken = self._on_taken
        self.smtp.fail("data", *[lambda: self._reached("before the final dot")] * (10 * count))
        proxy = servers.enter_context(IdleProxy(dovecot))
        self._ports = {"send": self.smtp.port, "poll": proxy.port}
        proxy.from_server = self._on_imap_answer
        keys = {"name": self.name, "port": proxy.port, "sync": "two_way", "idle": True, "backfill": count}
        self.agent = product.declare_agent(
            integration={"provider": "mailbox", "inbox": self.name},
            inbox=mailbox(product, dovecot, self.user, **keys, **self.smtp.inbox_keys),
            inboxes=[self.name],
            allowlist=["*"],
            hourly_limit=count,
        )

    def plan_kills(self, moment: str, times: int, offset: float) -> None:
        """Spread kills at this moment over the run. `offset`, from 0 to 1, keeps the moments apart."""
        self._kill_at[moment] = [1 + int(0.8 * self.count * (turn + offset) / times) for turn in range(times)]

    def _reached(self, moment: str) -> None:
        # A kill finds no worker if another kill was just ahead of it. It then stays due.
        turn, planned = next(self._times_reached[moment]), self._kill_at[moment]
        if self.kills[moment] < sum(at <= turn for at in planned):
            group = _MOMENTS[moment]
            self.kills[moment] += _kill_workers(self.product, group, self._ports[group]) > 0

    def _on_taken(self, submitted: Any) -> None:
        if self.host_files_copy:
            with self.dovecot.client(self.user) as client:
                client.append("Sent", submitted.raw, [b"\\Seen"])
        self._reached("after the final dot")

    def _on_imap_answer(self, line: bytes) -> bytes:
        if b" OK [APPENDUID " in line:
            self._reached("after APPEND")
        return line

    def work(
        self, progress: Callable[[], float], call: Callable[..., Any], finished: threading.Event
    ) -> None:
        """Deliver mail in step with the run's `progress`, from 0 to 1, and reply to each stored mail."""
        delivered = 0
        while len(self.replies) < self.count and not finished.wait(0.3):
            while delivered < min(self.count * progress() / 0.8, self.count):
                self.dovecot.deliver(
                    self.user, mail(f"Question {delivered}", sender=f"{unique()}@example.org")
                )
                delivered += 1
            for message in call(self.agent, "check_email", limit=50, unread_only=True)["messages"]:
                subject = message["subject"]
                reply = call(
                    self.agent, "reply_email", id=message["id"], body_text="Yes.", idempotency_key=subject
                )
                self.replies[subject] = reply["message_id"]

    def _statuses(self) -> dict[str, str]:
        sql = "SELECT uid::text, status FROM email_tools_outboundmessage WHERE uid::text = ANY(%s)"
        return dict(query(self.product, sql, list(self.replies.values())))

    def is_settled(self) -> bool:
        """Whether every mail has its reply, and nothing is left to send or to write to the mailbox."""
        unfinished = {"queued", "scheduled", "sending"}
        if len(self.replies) < self.count or unfinished & set(self._statuses().values()):
            return False
        jobs = query(self.product, "SELECT 1 FROM inboxes_mailboxjob WHERE due_at IS NOT NULL LIMIT 1")
        return not jobs and not (self.host_files_copy and self.results()["unknown, had left"])

    def _subjects(self, folder: str, criteria: str) -> Counter[str]:
        with self.dovecot.client(self.user) as client:
            client.select_folder(folder, readonly=True)
            mails = client.fetch(client.search(criteria), ["BODY.PEEK[HEADER]"]).values()
        return Counter(_question(message_from_bytes(one[b"BODY[HEADER]"])["Subject"]) for one in mails)

    def results(self) -> dict[str, int]:
        """Count the outcomes, in the order of HEADINGS."""
        statuses, subjects = self._statuses(), [f"Question {number}" for number in range(self.count)]
        submitted = Counter(_question(one.mail["Subject"]) for one in self.smtp.sent)
        filed, answered = self._subjects("Sent", "ALL"), self._subjects("INBOX", "ANSWERED")
        sql = "SELECT subject FROM inboxes_message JOIN inboxes_inbox i ON i.id = inbox_id WHERE i.name = %s"
        # A copy in Sent that was taken for a person's mail counts here too.
        stored = Counter(_question(subject) for (subject,) in query(self.product, sql, self.name))
        status = {subject: statuses.get(self.replies.get(subject, "")) for subject in subjects}
        done = [subject for subject in subjects if status[subject] == "sent" and submitted[subject]]
        unknown = [subject for subject in subjects if status[subject] == "unknown"]
        return {
            "mails": self.count,
            "done": len(done),
            "lost": self.count - len(done) - len(unknown),
            "sent twice": sum(copies > 1 for copies in submitted.values()),
            "unknown, had left": sum(submitted[subject] > 0 for subject in unknown),
            "unknown, had not": sum(not submitted[subject] for subject in unknown),
            "twice in Sent": sum(copies > 1 for copies in filed.values()),
            "not in Sent": sum(not filed[subject] for subject in done),
            "not answered": sum(not answered[subject] for subject in done),
            "stored twice": sum(copies > 1 for copies in stored.values()),
        }

    def passed(self, results: dict[str, int]) -> bool:
        """Whether each planned kind of kill happened, and did no harm."""
        harmless = {"mails", "done", "unknown, had not"}
        if not self.host_files_copy:  # Otherwise the host's copy proves that the mail has left.
            harmless.add("unknown, had left")
        killed = all(self.kills[moment] for moment, times in self._kill_at.items() if times)
        return killed and not any(count for name, count in results.items() if name not in harmless)


@contextmanager
def shared_mailboxes(
    product: Any, dovecot: Any, count: int, rounds: int
) -> Iterator[dict[str, SharedMailbox]]:
    """Yield two mailboxes by their titles, each with `count` mails, and with `rounds` kills of each kind."""
    with ExitStack() as servers:
        plain = SharedMailbox(product, dovecot, servers, count, host_files_copy=False)
        filing = SharedMailbox(product, dovecot, servers, count, host_files_copy=True)
        plain.plan_kills("after APPEND", rounds, 0.1)
        plain.plan_kills("before the final dot", rounds, 0.3)
        plain.plan_kills("after the final dot", rounds, 0.6)
        filing.plan_kills("after the final dot", rounds, 0.4)
        yield {"Mailward files the copy": plain, "The host files the copy": filing}


def add_results(report: Report, shared: dict[str, SharedMailbox]) -> None:
    results = {title: one.results() for title, one in shared.items()}
    report.table(HEADINGS, [[title, *counts.values()] for title, counts in results.items()])
    kills = sum((one.kills for one in shared.values()), Counter[str]())
    report.note("Kills on this path: " + ", ".join(f"{kills[moment]} {moment}" for moment in _MOMENTS))
    for title, one in shared.items():
        report.require(one.passed(results[title]), f"each kill happens, and does no harm ({title})")


def _question(subject: str) -> str:
    return subject.removeprefix("Re: ")


def _kill_workers(product: Any, group: str, port: int) -> int:
    """Kill this group's workers that are connected to the port, and return how many.

    Their supervisors restart them.
    """
    killed = 0
    for process in list(product.processes):
        for pid in product.family(process)[1:]:
            with suppress(ProcessLookupError, FileNotFoundError):
                in_group = Path(f"/proc/{pid}/cmdline").read_bytes().endswith(f"--only\0{group}\0".encode())
                if in_group and any(one.remote == port for one in open_descriptors(pid)):
                    os.kill(pid, signal.SIGKILL)
                    killed += 1
    return killed
