"""Sends and receives mail while workers, Redis and PostgreSQL are killed, and counts what became of it.

Run it as `make faults`. It exits with 1 if a mail was lost, duplicated or needlessly left `unknown`.
"""

import argparse
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import redis
import requests
from celery import Celery

from benchmarks.stage import mailbox, query, stage
from benchmarks.table import print_table
from tests.support.calls import mail, unique
from tests.support.providers import FakeProvider
from tests.support.waiting import until

CLIENTS = 4
# A kill should find several mails at the provider.
PROVIDER_SECONDS = 0.1
# For look-ups to find what is `unknown`, after the last mail was handed over.
LOOK_UP_SECONDS = 40


class Trial:
    """Half the mail leaves by each provider. Half arrives by push, and half by IMAP."""

    def __init__(self, product: Any, provider: Any, dovecot: Any, count: int) -> None:
        self.product, self.provider, self.dovecot, self.count = product, provider, dovecot, count
        self.query = partial(query, product)
        self.done, self.over = 0, threading.Event()
        self.accepted: dict[str, str] = {}
        product.web()
        self.senders = [
            product.agent(provider, {"provider": kind}, hourly_limit=count) for kind in ("postmark", "resend")
        ]
        self.user = f"{unique()}@example.com"
        product.agent(inbox=mailbox(product, dovecot, self.user))
        product.run("poll", check=True)
        self.workers = [product.start("worker") for _ in range(2)]
        for _ in range(2):
            product.start("beat")

    def run(self, kills: int, seed: int) -> None:
        with ThreadPoolExecutor(2) as background, ThreadPoolExecutor(CLIENTS) as clients:
            polling, faults = background.submit(self.keep_polling), background.submit(self.harm, kills, seed)
            try:
                list(clients.map(self.one_each_way, range(self.count)))
                faults.result()
                self.record_results()
            finally:
                self.over.set()
            polling.result()

    def one_each_way(self, number: int) -> None:
        subject, agent = f"Mail {number}", self.senders[number % 2]
        response = _persist(lambda: agent.try_send(subject=subject, idempotency_key=subject))
        self.accepted[subject] = response.json()["message_id"]
        raw = mail(subject)
        if number % 2:
            self.dovecot.deliver(self.user, raw)
        else:
            _persist(lambda: agent.hook("inbound", raw, {"Content-Type": "message/rfc822"}))
        self.done = max(self.done, number + 1)

    def keep_polling(self) -> None:
        """Beat's tick, every second in place of every minute, so that kills meet polls."""
        options = {"max_retries": 0}
        with Celery(broker=self.product.redis.url, broker_transport_options=options) as celery:
            while not self.over.wait(1):
                with suppress(Exception):  # The database or the broker is down.
                    self.query("UPDATE inboxes_inbox SET next_poll_at = NULL WHERE kind = 'imap'")
                    celery.send_task("inboxes.poll_due", queue="poll", retry=False, expires=5)

    def harm(self, kills: int, seed: int) -> None:
        faults = [self.kill_a_worker] * kills + [self.wipe_redis, self.stop_redis, self.crash_postgres]
        random.Random(seed).shuffle(faults)
        for index, fault in enumerate(faults, 1):
            while self.done < self.count * index / (len(faults) + 1):
                if self.over.wait(0.02):
                    return
            fault()

    def kill_a_worker(self) -> None:
        handed_over, deadline = len(self.provider.requests), time.monotonic() + 10
        while len(self.provider.requests) == handed_over and time.monotonic() < deadline:
            time.sleep(0.005)
        self.product.kill(self.workers.pop(0))
        self.workers.append(self.product.start("worker"))

    def wipe_redis(self) -> None:
        redis.Redis.from_url(self.product.redis.url).flushall()

    def stop_redis(self) -> None:
        self.product.redis.stop()
        time.sleep(5)
        self.product.redis.start()

    def crash_postgres(self) -> None:
        self.product.postgres.stop("immediate")
        time.sleep(2)
        self.product.postgres.start()

    def statuses(self) -> dict[str, str]:
        return dict(self.query("SELECT uid::text, status FROM email_tools_outboundmessage"))

    def record_results(self) -> None:
        def all_in() -> bool:
            stored = self.query("SELECT count(*) FROM inboxes_message")[0][0]
            return stored >= self.count and {"queued", "sending"}.isdisjoint(self.statuses().values())

        with suppress(AssertionError):  # What is still missing by then is counted as lost.
            until(all_in, "all mail", 120 + self.count / 20, pause=1)
            until(lambda: "unknown" not in self.statuses().values(), "look-ups", LOOK_UP_SECONDS, pause=1)

    def report(self) -> bool:
        """Print the table, and say whether faults met sends, and did no harm."""
        copies, statuses = Counter(sent.subject for sent in self.provider.sent), self.statuses()
        stored = Counter(subject for (subject,) in self.query("SELECT subject FROM inboxes_message"))
        rows: list[list[Any]] = []
        for parity, name in enumerate(["Sent by Postmark", "Sent by Resend"]):
            subjects = [f"Mail {number}" for number in range(parity, self.count, 2)]
            fates = Counter((statuses.get(self.accepted[one]), copies[one] > 0) for one in subjects)
            unknown = [fates["unknown", True], fates["unknown", False]]
            lost = len(subjects) - fates["sent", True] - sum(unknown)
            twice = sum(copies[one] > 1 for one in subjects)
            rows.append([name, len(subjects), fates["sent", True], lost, twice, *unknown])
        for parity, name in enumerate(["Received by push", "Received by IMAP"]):
            counts = [stored[f"Mail {number}"] for number in range(parity, self.count, 2)]
            rows.append(
                [name, len(counts), counts.count(1), counts.count(0), sum(n > 1 for n in counts), "", ""]
            )
        heads = ["Path", "Mails", "Done", "Lost", "Duplicated", "`unknown`, had left", "`unknown`, had not"]
        print_table(heads, rows)
        cut_off = self.query(
            "SELECT count(*) FROM email_tools_outboundmessage WHERE uncertain_since IS NOT NULL"
        )
        print(f"\nSends that a fault cut off before their answer was stored: {cut_off[0][0]}")
        postmark, resend = rows[:2]
        # A look-up finds what had left, and Resend's key makes a repeat safe.
        needlessly_unknown = postmark[5] or resend[5] or resend[6]
        return cut_off[0][0] > 0 and not needlessly_unknown and not any(row[3] or row[4] for row in rows)


def _persist(call: Callable[[], Any]) -> Any:
    """Try until it is taken, as a client with an idempotency key does, or a provider."""

    def taken() -> Any:
        with suppress(requests.RequestException):
            response = call()
            assert response.ok or response.status_code >= 500, response.text
            return response

    return until(taken, "the server to take a call", 120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mails", type=int, default=10_000, help="in each direction")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1, help="for the order of the faults")
    options = parser.parse_args()
    with FakeProvider(PROVIDER_SECONDS) as provider, stage() as (product, dovecot):
        trial = Trial(product, provider, dovecot, options.mails)
        trial.run(options.kills, options.seed)
        passed = trial.report()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
