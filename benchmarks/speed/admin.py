"""Measures the admin's front page and lists with 1,000,000 mails in each direction, on both databases.

To try other sizes, or one database, run `python -m benchmarks.speed.admin --help`.
"""

import argparse
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from statistics import median
from typing import Any
from urllib.parse import urlencode

import requests

from benchmarks.environment import environment, mailbox
from benchmarks.speed import copies, corpus
from benchmarks.speed.reading import signed_in
from benchmarks.speed.results import Result, against_limit
from benchmarks.speed.searching import POLLED, STACKS, STORED
from benchmarks.speed.threads import build_threads
from benchmarks.table import print_table
from tests.support.calls import generate_secret, mail
from tests.support.http import Server
from tests.support.product import ADMIN_PASSWORD

LIMIT_MS = 300
LOADS = 5
# This share of the polled mail gets a reply through the API. The other sent mail is copied from those.
_REPLIED = 1 / 50
# The owner of each mailbox. Besides these users, there is a member with one old mail in each direction.
_MAILBOXES = {"one@example.com": "admin", "two@example.com": "busy", "three@example.com": "busy"}
_USERS = {"admin": "an admin", "busy": "a member with most mail", "quiet": "a member with one old mail"}
_CREATE_USERS = f"""
from django.contrib.auth.models import User
from config.provisioning.members import ensure_group
User.objects.create_superuser("admin", password={ADMIN_PASSWORD!r})
for name in ("busy", "quiet"):
    User.objects.create_user(name, password={ADMIN_PASSWORD!r}).groups.add(ensure_group())
"""
_THREADS, _RECEIVED, _SENT = "inboxes/thread/", "inboxes/message/", "email_tools/outboundmessage/"


def _store_originals(product: Any, dovecot: Any, mails: list[bytes], listener_url: str) -> None:
    """Store the mail that is then copied, through the real hook, poll and tool."""
    product.run("shell", "-c", _CREATE_USERS, check=True)
    quiet = product.agent(inbox={"owner": "quiet"}, owner="quiet")
    quiet.receive(mail("Order"))
    quiet.send()
    boxes = list(_MAILBOXES)
    for number, raw in enumerate(mails[1:]):
        dovecot.deliver(boxes[number * len(boxes) // len(mails)], raw)
    settings = {"backfill": len(mails), "labels": ["bug"]}
    listener = {"name": "app", "url": listener_url, "secret_env": product.secret(generate_secret())}
    product.apply(
        inboxes=[
            mailbox(product, dovecot, box, name=box, owner=owner, **settings)
            for box, owner in _MAILBOXES.items()
        ],
        listeners=[{**listener, "event": "email.queued"}],
    )
    product.run("poll", check=True)
    agent = product.agent(inboxes=boxes[1:], owner="busy", allowlist=["*"], hourly_limit=10_000)
    for number in range(int(len(mails) * _REPLIED)):
        text = mails[number].decode().partition("\r\n\r\n")[2]
        agent.send(to=f"sender{number}@example.org", subject=f"Order n{number}", body_text=text)


def _multiply(database: Any, polled: int, stored: int) -> None:
    """Copy mail, log entries and deliveries. They are a second apart, and the last is a few minutes old."""
    sqlite = isinstance(database, sqlite3.Connection)
    start = int(time.time()) - stored - polled - 300

    def time_of(number: str) -> str:
        return f"datetime({start} + {number}, 'unixepoch')" if sqlite else f"to_timestamp({start} + {number})"

    def unless_first(value: str, column: str) -> str:
        """The quiet member has the first row of each table. Its copies go to the owner of the last."""
        return f"CASE WHEN m.{column} = 1 THEN {value} ELSE m.{column} END"

    new_id, when = copies.NEW_ID, time_of(copies.NEW_ID)
    uid = copies.uuid_of(database, new_id)
    # As in the polled mail, every third copy answers the one before it.
    thread = copies.uuid_of(database, f"({new_id} - CASE WHEN m.id % 3 = 0 THEN 1 ELSE 0 END)")
    inbox, agent = (
        unless_first("(SELECT id FROM inboxes_inbox WHERE name = 'one@example.com')", "inbox_id"),
        unless_first("(SELECT max(id) FROM integrations_agent)", "agent_id"),
    )
    database.execute(f"UPDATE inboxes_message SET received_at = {time_of('id')}")
    database.execute(f"UPDATE activity_activity SET at = {time_of('id')}")
    database.execute(
        f"UPDATE email_tools_outboundmessage SET created_at = {time_of('id')}, due_at = NULL, status = "
        "CASE WHEN id % 200 = 2 THEN 'pending_approval' WHEN id % 200 = 3 THEN 'failed' ELSE 'delivered' END"
    )
    database.execute("UPDATE activity_webhookdelivery SET status = 'delivered', due_at = NULL")
    copies.multiply(database, polled, stored, thread_id=thread, received_at=when, inbox_id=inbox)
    copies.copy_rows(
        database,
        "email_tools_outboundmessage",
        stored,
        uid=copies.uuid_of(database, f"({new_id} + {2 * stored})"),
        created_at=when,
        thread_id=thread,
        agent_id=agent,
        dedupe_key="NULL",
    )
    # A copy leaves out the order number that is searched for as a rare word.
    copies.copy_rows(
        database, "email_tools_sentwords", stored, "message_id", words="replace(m.words, 'n7 ', 'n ')"
    )
    copies.copy_rows(
        database, "activity_activity", stored, at=when, mail_id=uid, inbox_id=inbox, agent_id=agent
    )
    copies.copy_rows(database, "activity_webhookdelivery", stored, created_at=when, webhook_id=uid)
    build_threads(database)
    if not sqlite:
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")


def _paths(session: requests.Session, url: str) -> list[str]:
    """Return the front page, each list in this user's sidebar, and the mail lists with each filter."""
    sidebar = re.findall(r'href="/admin/(\w+/\w+/|approvals/)"', session.get(f"{url}/admin/").text)
    paths = ["", *dict.fromkeys(sidebar)]
    for path in (_THREADS, _RECEIVED, _SENT):
        filters = re.findall(
            r'href="(\?(?:status|label|inbox|agent)=[^"&]+)"', session.get(f"{url}/admin/{path}").text
        )
        paths += [path + query for query in dict.fromkeys(["?p=20", *filters])]
    return paths


def _milliseconds(session: requests.Session, url: str) -> float:
    """Return the median time to load a page, after one load to warm up."""
    times = []
    for _ in range(LOADS + 1):
        start = time.perf_counter()
        response = session.get(url)
        times.append((time.perf_counter() - start) * 1000)
        assert response.ok and "/login/" not in response.url and "was stopped" not in response.text, url
    return median(times[1:])


def _searches(mails: list[bytes]) -> dict[str, str]:
    counts = Counter(word for raw in mails for word in raw.decode().partition("\r\n\r\n")[2].split())
    return {
        "a rare word": "n7",
        "a common word": counts.most_common(1)[0][0],
        "an address": "sender7@example.org",
        "a common domain": "@example.org",
    }


def _measure(name: str, polled: int, stored: int) -> Iterator[Result]:
    mails = list(corpus.mails(polled, words=20, files=False))
    with (
        environment(STACKS[name]) as (product, dovecot),
        closing(copies.connect(product)) as database,
        Server() as listener,
    ):
        product.web()
        _store_originals(product, dovecot, mails, listener.url)
        _multiply(database, polled, stored)
        # A worker would have kept the chart's counts up to date.
        product.run("shell", "-c", "from activity import mail_counts; mail_counts.update()", check=True)
        for user, who in _USERS.items():
            session = signed_in(product.url, user)
            times = {
                f"`/admin/{path}`": _milliseconds(session, f"{product.url}/admin/{path}")
                for path in _paths(session, product.url)
            }
            assert len(times) > 20, "The sidebar or the filters were not found."
            slowest = sorted(times, key=times.__getitem__, reverse=True)
            for place, page in enumerate(slowest):
                if place < 3 or times[page] > LIMIT_MS:
                    work = f"{name}: {page} for {who}, number {place + 1} of {len(times)} by time"
                    yield against_limit(work, times[page], LIMIT_MS, "ms")
            for path in (_THREADS, _RECEIVED, _SENT):
                searches = {
                    kind: _milliseconds(session, f"{product.url}/admin/{path}?{urlencode({'q': text})}")
                    for kind, text in _searches(mails).items()
                }
                kind = max(searches, key=searches.__getitem__)
                work = f"{name}: the slowest search of `/admin/{path}` for {who}, which is {kind}"
                yield against_limit(work, searches[kind], LIMIT_MS, "ms")


def pages(
    names: tuple[str, ...] = tuple(STACKS), polled: int = POLLED, stored: int = STORED
) -> Iterator[Result]:
    for name in names:
        yield from _measure(name, polled, stored)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=list(STACKS), default=list(STACKS))
    parser.add_argument("--polled", type=int, default=POLLED, help="at least 500")
    parser.add_argument("--stored", type=int, default=STORED, help="a multiple of --polled")
    parser.add_argument("--loads", type=int, default=LOADS, help="of each page")
    options = parser.parse_args()
    LOADS = options.loads
    results = pages(tuple(options.databases), options.polled, options.stored)
    print_table(
        ["Work", "Mailward", "Compared with", "Target", "Holds"], (result.cells for result in results)
    )
