"""Compares reading mail over MCP with mcp-email-server, in time and in the bytes that a model reads.

Both read the same Dovecot mailbox, and are called by the same small client. Every answer is checked.
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median
from typing import Any

import requests

from benchmarks.environment import environment, mailbox, query
from benchmarks.peers import mcp_email_server
from benchmarks.peers.mcp_email_server import ACCOUNT, Exchange
from benchmarks.speed import support_inbox
from benchmarks.speed.results import Result
from benchmarks.speed.support_inbox import Mail

ROUNDS = 5
MIN_RATIO = 30
PEER = "mcp-email-server"
PROTOCOL_VERSION = "2025-06-18"
# The length of the previews of list_threads, by default.
PREVIEW_CHARS = 160


class Client:
    """An MCP client that adds up the time of its tool calls, and the bytes of text that they return.

    Both servers repeat that text as `structuredContent`. A model is shown only one of the two.
    """

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._last_id = exchange, 0
        self.seconds, self.bytes = 0.0, 0
        about = {"name": "benchmark", "version": "1"}
        self._request("initialize", protocolVersion=PROTOCOL_VERSION, capabilities={}, clientInfo=about)
        exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _request(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        reply = self._exchange({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params})
        assert "result" in reply, reply
        return reply["result"]

    def call(self, tool: str, **arguments: Any) -> Any:
        start = time.perf_counter()
        result = self._request("tools/call", name=tool, arguments=arguments)
        self.seconds += time.perf_counter() - start
        assert not result["isError"], result
        [block] = result["content"]
        self.bytes += len(block["text"].encode())
        return json.loads(block["text"])


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: int


def _measure(client: Client, task: Callable[[Client], object]) -> Cost:
    """Return the median cost of a task, after one run that loads code and fills Dovecot's caches."""
    costs = []
    for _ in range(ROUNDS + 1):
        client.seconds, client.bytes = 0, 0
        task(client)
        costs.append(Cost(client.seconds, client.bytes))
    return Cost(median(cost.seconds for cost in costs[1:]), costs[-1].bytes)


def _post(session: requests.Session, agent: Any, message: dict[str, Any]) -> Any:
    headers = {"Authorization": f"Bearer {agent.key}", "MCP-Protocol-Version": PROTOCOL_VERSION}
    response = session.post(f"{agent.url}/mcp", json=message, headers=headers, timeout=60)
    return response.json() if response.content else None


def _start_of(text: str) -> list[str]:
    return text.split()[:6]


def _our_day(client: Client, since: datetime, day: list[Mail]) -> None:
    page = client.call("list_threads", since=since.isoformat(), limit=50)
    newest = {mail.first_in_thread: mail for mail in day}.values()
    shown = {thread["subject"]: _start_of(thread["last"]["preview"]) for thread in page["threads"]}
    assert shown == {mail.subject.removeprefix("Re: "): _start_of(mail.text) for mail in newest}
    assert page["next_cursor"] is None


def _their_headers(client: Client, since: datetime, day: list[Mail]) -> list[str]:
    """List the day's mail without any of its text, and return the ids."""
    page = client.call("list_emails_metadata", account_name=ACCOUNT, since=since.isoformat(), page_size=100)
    assert {one["message_id"] for one in page["emails"]} == {mail.message_id for mail in day}
    return [one["email_id"] for one in page["emails"]]


def _their_day(client: Client, since: datetime, day: list[Mail], **options: int) -> None:
    ids = _their_headers(client, since, day)
    page = client.call("get_emails_content", account_name=ACCOUNT, email_ids=ids, **options)
    shown = {one["message_id"]: _start_of(one["body"]) for one in page["emails"]}
    assert shown == {mail.message_id: _start_of(mail.text) for mail in day}


def _our_search(client: Client, wanted: Mail, search: str) -> None:
    [found] = client.call("check_email", search=search, unread_only=False)["messages"]
    assert found["subject"] == wanted.subject and _start_of(found["new_text"]) == _start_of(wanted.text)


def _their_search(client: Client, wanted: Mail, **filters: str) -> None:
    """Find the mail and fetch its text, which check_email does in one call."""
    [listed] = client.call("list_emails_metadata", account_name=ACCOUNT, **filters)["emails"]
    [found] = client.call("get_emails_content", account_name=ACCOUNT, email_ids=[listed["email_id"]])[
        "emails"
    ]
    assert found["subject"] == wanted.subject and _start_of(found["body"]) == _start_of(wanted.text)


def _speed(work: str, ours: Cost, theirs: Cost, *, has_target: bool) -> Result:
    ratio = theirs.seconds / ours.seconds
    figure = f"{ours.seconds * 1000:,.0f} ms, {ratio:.1f} times as fast"
    peer = f"{PEER}: {theirs.seconds * 1000:,.0f} ms"
    if not has_target:
        return Result(work, figure, peer)
    return Result(work, figure, peer, f"at least {MIN_RATIO} times", ratio >= MIN_RATIO)


def _size(work: str, ours: Cost, theirs: Cost, *, has_target: bool) -> Result:
    share = ours.bytes / theirs.bytes
    figure, peer = f"{ours.bytes:,} bytes, {share:.2f} of the peer's", f"{PEER}: {theirs.bytes:,} bytes"
    if not has_target:
        return Result(work, figure, peer)
    return Result(work, figure, peer, "at most a third", share <= 1 / 3)


def _compare_day(ours: Client, theirs: Client, mails: list[Mail], now: datetime) -> Iterator[Result]:
    since = now - timedelta(days=1)
    day = [mail for mail in mails if mail.arrived >= since]
    threads = _measure(ours, lambda client: _our_day(client, since, day))
    previews = _measure(theirs, lambda client: _their_day(client, since, day, max_body_length=PREVIEW_CHARS))
    bodies = _measure(theirs, lambda client: _their_day(client, since, day))
    headers = _measure(theirs, lambda client: _their_headers(client, since, day))
    work = f"see a day's {len(day)} mails, each with the start of its text"
    yield _speed(f"Over MCP with {len(mails):,} mails: {work}", threads, previews, has_target=True)
    yield _speed("The same, if the peer lists headers and no text", threads, headers, has_target=False)
    yield _size(f"Bytes to {work}", threads, previews, has_target=True)
    yield _size("The same, if the peer gives whole texts, its default", threads, bodies, has_target=False)
    yield _size("The same, if the peer lists headers and no text", threads, headers, has_target=False)


def _compare_search(ours: Client, theirs: Client, mails: list[Mail]) -> Iterator[Result]:
    in_conversations = {mail.order for mail in mails if mail.references}
    wanted = next(mail for mail in mails[len(mails) // 2 :] if mail.order not in in_conversations)
    yield _speed(
        f"Over MCP with {len(mails):,} mails: find and read one, by a word in its text",
        _measure(ours, lambda client: _our_search(client, wanted, wanted.parcel)),
        _measure(theirs, lambda client: _their_search(client, wanted, body=wanted.parcel)),
        has_target=True,
    )
    yield _speed(
        "The same, by a word in its subject",
        _measure(ours, lambda client: _our_search(client, wanted, f"subject:{wanted.order}")),
        _measure(theirs, lambda client: _their_search(client, wanted, subject=wanted.order)),
        has_target=False,
    )


def _database_bytes(product: Any) -> int:
    return int(query(product, "SELECT pg_database_size(current_database())")[0][0])


def _import_mail(product: Any, count: int, mailbox_bytes: int) -> Result:
    empty, start = _database_bytes(product), time.perf_counter()
    product.run("poll", check=True)
    seconds = time.perf_counter() - start
    assert query(product, "SELECT count(*) FROM inboxes_message") == [(count,)]
    query(product, "VACUUM ANALYZE")  # Autovacuum would do so within a minute, in the middle of the timing.
    return Result(
        f"First, import those {count:,} mails of {mailbox_bytes / 1e6:,.0f} MB",
        f"{seconds:,.0f} s, {(_database_bytes(product) - empty) / 1e6:,.0f} MB on disk",
        f"{PEER}: no import, and no copy of the mail",
    )


def compare(count: int) -> Iterator[Result]:
    now = datetime.now(UTC).replace(microsecond=0)
    mails, user = list(support_inbox.mails(count, until=now)), support_inbox.ADDRESS
    with (
        environment() as (product, dovecot),
        mcp_email_server.running(dovecot, user) as peer,
        requests.Session() as session,
    ):
        mailbox_bytes = 0
        for mail in mails:
            dovecot.deliver(user, raw := support_inbox.render(mail), mail.arrived.timestamp())
            mailbox_bytes += len(raw)
        inbox = mailbox(product, dovecot, user, name=ACCOUNT, backfill=count)
        agent = product.agent(inbox=inbox, inboxes=[ACCOUNT])
        yield _import_mail(product, count, mailbox_bytes)
        product.web()
        ours, theirs = Client(partial(_post, session, agent)), Client(peer)
        yield from _compare_day(ours, theirs, mails, now)
        yield from _compare_search(ours, theirs, mails)
