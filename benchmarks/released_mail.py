"""Fills an installation of release 0.1: the release stores some mail, which is then copied in SQL.

Each received mail has 1 KB of text and no attachment, and all of it is unread. For every five received
mails there is a sent one. A copy has its own ids and threads, but the same text and Message-ID.
"""

import hashlib
import sqlite3
from typing import Any

from benchmarks.speed import copies, corpus

RECEIVED, REPLIES, NEW_MAILS = 250, 40, 10
# The statuses that the threads should have after the upgrade. Every third received mail continues a thread.
THREADS = {"open": RECEIVED - RECEIVED // 3 - REPLIES, "waiting": REPLIES + NEW_MAILS}
# The tables that grow with the mail, and their keys.
TABLES = {
    "inboxes_message": "id",
    "inboxes_content": "message_id",
    "inboxes_words": "message_id",
    "inboxes_unread": "id",
    "inboxes_threadkey": "id",
    "email_tools_outboundmessage": "id",
    "email_tools_deliveryevent": "id",
    "activity_activity": "id",
}
_TIMES = {
    "inboxes_message": "received_at",
    "email_tools_outboundmessage": "created_at",
    "email_tools_deliveryevent": "at",
    "activity_activity": "at",
}


def store(agent: Any) -> None:
    """Receive and send the original mail, through the API of the running release."""
    for raw in corpus.mails(RECEIVED, words=150, files=False):
        agent.receive(raw)
    ids = {message["subject"]: message["id"] for message in agent.messages()}
    answered = [ids[f"Order n{3 * number}"] for number in range(REPLIES)]
    sent = [agent.send(in_reply_to_inbound_id=one, to="customer@example.org") for one in answered]
    sent += [agent.send(to=f"customer{number}@example.org") for number in range(NEW_MAILS)]
    for result in sent:
        agent.wait_for(result["message_id"], "sent")


def multiply(database: Any, count: int) -> None:
    """Copy the stored mail, so that it exists `count` times. Each copy is an hour newer than the last."""
    sqlite = isinstance(database, sqlite3.Connection)
    if sqlite:
        database.create_function("md5", 1, lambda text: text and hashlib.md5(text.encode()).hexdigest())
        database.execute("PRAGMA cache_size = -500000")
    else:
        database.execute("SET session_replication_role = replica")
        # Filling this index row by row would take most of the time.
        [(search_index,)] = database.execute("SELECT pg_get_indexdef('inboxes_words_index'::regclass)")
        database.execute("DROP INDEX inboxes_words_index")

    for table, column in _TIMES.items():
        database.execute(f"UPDATE {table} SET {column} = {_hours_later(column, str(-count), sqlite)}")
    numbered = {table: key for table, key in TABLES.items() if table != "inboxes_threadkey"}
    last = {
        table: database.execute(f"SELECT max({key}) FROM {table}").fetchone()[0]
        for table, key in numbered.items()
    }
    for table, key in numbered.items():
        columns = _changed_columns(table, f"(shift / {last[table]})", last, sqlite)
        copies.copy_rows(database, table, last[table] * count, key, **columns)
    database.execute(
        f"WITH RECURSIVE steps (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM steps WHERE n + 1 < {count}) "
        "INSERT INTO inboxes_threadkey (id, thread_id, sender) "
        f"SELECT {_uuid('id', 'n', sqlite)}, {_uuid('thread_id', 'n', sqlite)}, sender "
        "FROM steps CROSS JOIN inboxes_threadkey m"
    )
    database.execute("UPDATE inboxes_unreadmark SET up_to = (SELECT max(id) FROM inboxes_message)")

    if not sqlite:
        for table in (table for table, key in numbered.items() if key == "id"):
            database.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        database.execute("SET maintenance_work_mem = '512MB'")
        database.execute(search_index)
        # A database that had grown over time would have had these already.
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")


def _uuid(column: str, copy: str, sqlite: bool) -> str:
    """Return SQL for a copy's UUID. It is the same in every table, and as scattered as a real one."""
    return f"md5(m.{column} || {copy})" if sqlite else f"md5(m.{column}::text || {copy})::uuid"


def _hours_later(time: str, hours: str, sqlite: bool) -> str:
    if sqlite:
        # `datetime` drops the fraction of a second.
        return f"datetime({time}, {hours} || ' hours') || substr({time}, 20)"
    return f"{time} + {hours} * interval '1 hour'"


def _changed_columns(table: str, copy: str, last: dict[str, int], sqlite: bool) -> dict[str, str]:
    """Return SQL for the columns in which copy number `copy` differs from its original, `m`."""
    columns = {name: _uuid(name, copy, sqlite) for name in ("uid", "thread_id", "mail_id")}
    for name in _TIMES.values():
        columns[name] = _hours_later(f"m.{name}", copy, sqlite)
    for name in ("identity", "dedupe_key", "provider_id"):
        columns[name] = f"md5(m.{name} || {copy})"
    parents = {
        "inboxes_unread": "inboxes_message",
        "email_tools_deliveryevent": "email_tools_outboundmessage",
    }
    if table in parents:
        columns["message_id"] = f"m.message_id + {copy} * {last[parents[table]]}"
    return columns
