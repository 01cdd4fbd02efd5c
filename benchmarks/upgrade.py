"""Upgrades a large installation of release 0.1 by the steps in docs/upgrading.md, and checks what it stores.

Run it with `python -m benchmarks.upgrade`. It prints the time and the memory that `mailward migrate` takes,
and how long the service is away. The database needs about 10 GB in TMPDIR for a million mails.
"""

import argparse
import signal
import sqlite3
import tempfile
import time
import zlib
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks import released_mail
from benchmarks.speed import copies
from benchmarks.table import print_table
from tests.support import release
from tests.support.calls import mail
from tests.support.product import LONG_TIMEOUTS, STACKS, installation
from tests.support.providers import FakeProvider

SAMPLE_SECONDS = 0.2
SLOW_STEP_SECONDS = 1


def _checksum_queries(database: Any) -> dict[str, str]:
    """Return SQL for each table that sums up the rows and columns that it has now, and ignores later ones."""
    queries = {}
    for table, key in released_mail.TABLES.items():
        names = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        # A worker rebuilds the search entries after the upgrade, so only their keys must stay the same.
        columns = key if table == "inboxes_words" else ", ".join(f'"{name}"' for name in names)
        if isinstance(database, sqlite3.Connection):
            checksum = f"checksum({columns})"
        else:
            checksum = f"hashtextextended(ROW({columns})::text, 0)"
        queries[table] = f"SELECT count(*), sum({checksum}) FROM {table}"
        if table != "inboxes_threadkey":
            [(last,)] = database.execute(f"SELECT max({key}) FROM {table}")
            queries[table] += f" WHERE {key} <= {last}"
    return queries


def _checksums(product: Any, queries: dict[str, str]) -> dict[str, tuple[int, int]]:
    with closing(copies.connect(product)) as database:
        if isinstance(database, sqlite3.Connection):
            database.create_function("checksum", -1, lambda *row: zlib.crc32(repr(row).encode()))
        return {table: database.execute(query).fetchone() for table, query in queries.items()}


def _megabytes(path: str, field: str) -> float:
    """Read a figure from a file under /proc. It is 0 once the process has ended."""
    with suppress(OSError):
        for line in Path(path).read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) / 1024
    return 0


def _postgres_megabytes(product: Any) -> float:
    """Return the memory of all the server's processes. What they share is counted once."""
    pid = Path(product.postgres.folder, "data/postmaster.pid").read_text().split()[0]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(_megabytes(f"/proc/{one}/smaps_rollup", "Pss") for one in [pid, *children])


def _disk_gigabytes(product: Any, stack: str) -> float:
    """Return the size of the database's files, with its write-ahead log."""
    folder = product.postgres.folder if stack == "production" else product.env["MAILWARD_DATA_DIR"]
    size = 0
    for path in Path(folder).rglob("*"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size / 1e9


def _migrate(product: Any, stack: str) -> tuple[float, float, float]:
    """Run `mailward migrate`. Return its peak memory, that of PostgreSQL, and the peak size on disk."""
    process = product.start("migrate")
    own = server = disk = 0.0
    while process.poll() is None:
        own = max(own, _megabytes(f"/proc/{process.pid}/status", "VmHWM"))
        disk = max(disk, _disk_gigabytes(product, stack))
        if stack == "production":
            server = max(server, _postgres_megabytes(product))
        time.sleep(SAMPLE_SECONDS)
    assert process.returncode == 0, product.log.read_text()[-3000:]
    return own, server, disk


def _steps(product: Any, started: float) -> list[tuple[str, float]]:
    """Return the seconds that each new migration took. A library's migrations count as one step."""
    steps: dict[str, float] = {}
    for app, name, applied in product.sql("SELECT app, name, applied FROM django_migrations ORDER BY id"):
        if isinstance(applied, str):
            applied = datetime.fromisoformat(applied).replace(tzinfo=UTC)
        if applied.timestamp() > started:
            step = app if app == "oauth2_provider" else f"{app}.{name}"
            steps[step] = steps.get(step, 0) + applied.timestamp() - started
            started = applied.timestamp()
    return list(steps.items())


def _check_threads(product: Any, copy_count: int) -> None:
    """Check that the migration gave every copy of the mail the threads that the originals should have."""
    statuses = dict(product.sql("SELECT status, count(*) FROM inboxes_thread GROUP BY status"))
    expected = {status: count * copy_count for status, count in released_mail.THREADS.items()}
    assert statuses == expected, (statuses, expected)
    assert product.sql(
        "SELECT count(*) FROM inboxes_message m WHERE NOT EXISTS (SELECT 1 FROM inboxes_thread t "
        "WHERE t.inbox_id = m.inbox_id AND t.uid = m.thread_id AND t.last_activity_at >= m.received_at)"
    ) == [(0,)]
    assert product.sql("SELECT count(*) FROM inboxes_unread WHERE received_at IS NULL") == [(0,)]


def _check_that_it_works(agent: Any) -> None:
    agent.receive(mail("After the upgrade", In_Reply_To="<0@example.org>"))
    [newest] = agent.call("check_email", limit=1)["messages"]
    thread = agent.call("read_email", id=newest["id"])["thread"]
    assert thread[0]["subject"] == "Order n0" and thread[-1]["subject"] == "After the upgrade", thread
    agent.wait_for(agent.send(in_reply_to_inbound_id=newest["id"])["message_id"], "sent")


def main(stack: str, mails: int) -> None:
    copy_count = max(mails // released_mail.RECEIVED, 2)
    old_command = release.installed("0.1").command
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeProvider() as provider,
        installation(folder, stack, durable=True, command=old_command, **LONG_TIMEOUTS) as product,
    ):
        agent = product.declare_agent(provider, allowlist=["*"], hourly_limit=1_000_000)
        up = product.up()
        released_mail.store(agent)
        _stop(up)
        with closing(copies.connect(product)) as database:
            released_mail.multiply(database, copy_count)
            queries = _checksum_queries(database)
        before, size = _checksums(product, queries), _disk_gigabytes(product, stack)
        up = product.up()
        listed = agent.call("check_email")["messages"]

        away_since = time.time()
        _stop(up)
        product.command = str(release.current_command())
        migrating_since = time.time()
        own_memory, server_memory, peak_size = _migrate(product, stack)
        migrated_at = time.time()
        product.up()
        listed_again = agent.call("check_email")["messages"]
        back_at = time.time()

        received, sent = before["inboxes_message"][0], before["email_tools_outboundmessage"][0]
        rows = [
            ["Stopping release 0.1", f"{migrating_since - away_since:.0f} s"],
            ["`mailward migrate`", f"{migrated_at - migrating_since:.0f} s"],
            ["Starting, until the first `check_email` is answered", f"{back_at - migrated_at:.0f} s"],
            ["The service is away for", f"{back_at - away_since:.0f} s"],
            ["Peak memory of `mailward migrate`", f"{own_memory:.0f} MB"],
            *([["Peak memory of PostgreSQL", f"{server_memory:.0f} MB"]] if stack == "production" else []),
            ["Database files before, and at their peak", f"{size:.2f} GB, {peak_size:.2f} GB"],
        ]
        print_table([f"{received:,} received and {sent:,} sent mails, {stack} stack", "Result"], rows)
        steps = [step for step in _steps(product, migrating_since) if step[1] >= SLOW_STEP_SECONDS]
        print()
        print_table(["Step", "Time"], [[name, f"{seconds:.0f} s"] for name, seconds in steps])

        assert [one["id"] for one in listed_again] == [one["id"] for one in listed]
        after = _checksums(product, queries)
        assert after == before, [table for table in before if after[table] != before[table]]
        _check_threads(product, copy_count)
        _check_that_it_works(agent)
        print(
            f"\nAll {sum(count for count, _ in before.values()):,} rows of mail and its log are still there."
        )


def _stop(process: Any) -> None:
    process.send_signal(signal.SIGTERM)
    assert process.wait(120) == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=STACKS, default="production")
    parser.add_argument("--mails", type=int, default=1_000_000, help="how many received mails (1,000,000)")
    options = parser.parse_args()
    main(options.stack, options.mails)
