"""Fills an installation with a million mails quickly, by copying stored mail in SQL."""

import sqlite3
from pathlib import Path
from typing import Any

import psycopg

NEW_ID = "(m.id + shift)"
# As in inboxes.search.index, which cannot be imported without Django's settings.
_BLOCK_SIZES = (512, 16_384)


def connect(product: Any) -> Any:
    if url := product.env.get("DATABASE_URL"):
        return psycopg.connect(url, autocommit=True)
    return sqlite3.connect(Path(product.env["MAILWARD_DATA_DIR"], "mailward.sqlite3"), isolation_level=None)


def uuid_of(database: Any, number: str) -> str:
    """Return SQL that makes a UUID from an integer expression."""
    if isinstance(database, sqlite3.Connection):
        return f"printf('%032x', {number})"
    return f"lpad(to_hex({number}), 32, '0')::uuid"


def multiply(database: Any, polled: int, stored: int, **columns: str) -> None:
    """Copy the polled mail and its search entries in SQL, until `stored` mails exist.

    A copy leaves out the order number, so that this stays a rare word. `columns` gives other SQL for
    columns of a copied message. In it, `m` is the original and NEW_ID is the copy's id.
    """
    sqlite = isinstance(database, sqlite3.Connection)
    uuid = uuid_of(database, NEW_ID)
    position = "instr" if sqlite else "strpos"
    without_blocks = f"substr(w.words, 1, {position}(w.words, ' block{_BLOCK_SIZES[0]}§') - 1)"
    blocks = " || ".join(f"' block{size}§' || ({NEW_ID} / {size})" for size in _BLOCK_SIZES)
    later = (
        "datetime(m.received_at, shift || ' seconds')"
        if sqlite
        else "m.received_at + shift * interval '1 second'"
    )
    copies = {
        "inboxes_message m": {
            "id": NEW_ID,
            "uid": uuid,
            "thread_id": uuid,
            "identity": f"'c' || {NEW_ID}",
            "received_at": later,
            **columns,
        },
        "inboxes_words w": {
            "message_id": NEW_ID,
            "words": f"replace({without_blocks}, substr(m.subject, 7), 'copy') || {blocks}",
            "ordered_words": "replace(w.ordered_words, substr(m.subject, 7), 'copy')",
        },
    }
    database.execute("PRAGMA cache_size = -500000" if sqlite else "SET session_replication_role = replica")
    if not sqlite:
        # Filling this index row by row would take most of the time.
        [(definition,)] = database.execute("SELECT pg_get_indexdef('inboxes_words_index'::regclass)")
        database.execute("DROP INDEX inboxes_words_index")
    database.execute("CREATE TEMPORARY TABLE shifts (shift bigint)")
    database.execute(
        "INSERT INTO shifts VALUES " + ", ".join(f"({n})" for n in range(polled, stored, polled))
    )
    for source, changed in copies.items():
        table, alias = source.split()
        existing = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        names = ", ".join(f'"{name}"' for name in existing)
        values = ", ".join(changed.get(name, f'{alias}."{name}"') for name in existing)
        database.execute(
            f"INSERT INTO {table} ({names}) SELECT {values} FROM shifts CROSS JOIN inboxes_message m "
            f"JOIN inboxes_words w ON w.message_id = m.id WHERE m.id <= {polled} ORDER BY shift, m.id"
        )
    if not sqlite:
        database.execute("SET maintenance_work_mem = '512MB'")
        database.execute(definition)
    assert list(database.execute("SELECT count(*) FROM inboxes_words")) == [(stored,)]


def copy_rows(database: Any, table: str, stored: int, key: str = "id", **columns: str) -> None:
    """Copy all rows of a table, whose keys run from 1, until it has about `stored` rows.

    `columns` gives other SQL for columns of a copy. In it, `m` is the original and `shift` is how much
    higher the copy's key is.
    """
    [(last,)] = database.execute(f"SELECT max({key}) FROM {table}")
    existing = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
    changed = {key: f"m.{key} + shift", **columns}
    names = ", ".join(f'"{name}"' for name in existing)
    values = ", ".join(changed.get(name, f'm."{name}"') for name in existing)
    database.execute(
        f"WITH RECURSIVE steps (shift) AS (SELECT {last} UNION ALL "
        f"SELECT shift + {last} FROM steps WHERE shift + {last} < {stored}) "
        f"INSERT INTO {table} ({names}) SELECT {values} FROM steps CROSS JOIN {table} m "
        f"WHERE m.{key} <= {last} ORDER BY shift, m.{key}"
    )
