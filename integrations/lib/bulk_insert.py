"""Inserts many rows at once. On PostgreSQL it uses COPY, which costs far less CPU than INSERT."""

from collections.abc import Sequence
from operator import attrgetter

from django.db import connection, transaction
from django.db.models import Model

from integrations.lib import plain_sql
from integrations.lib.db import column

# COPY needs more round trips than INSERT, so it does not pay for fewer rows than this.
MIN_ROWS_FOR_COPY = 10


def bulk_insert(rows: Sequence[Model]) -> None:
    """Insert new rows of one model. Like `bulk_create`, this gives them rising ids if they have none.

    COPY takes the values as they are. Each must already have its column's type, so a model cannot rely on
    `auto_now`, on `db_default` or on a field that converts its value.
    """
    if connection.vendor == "postgresql" and len(rows) >= MIN_ROWS_FOR_COPY:
        with transaction.atomic(savepoint=False):
            _assign_ids([row for row in rows if row.pk is None])
            _copy(rows)
    else:
        plain_sql.insert(rows)


def _assign_ids(rows: Sequence[Model]) -> None:
    """Take the ids from the table's sequence, because COPY cannot return them."""
    if not rows:
        return
    meta = rows[0]._meta
    ids = column(
        "SELECT nextval((SELECT pg_get_serial_sequence(%s, %s)::regclass)) FROM generate_series(1, %s)",
        meta.db_table,
        meta.pk.column,
        len(rows),
    )
    for row, pk in zip(rows, ids, strict=True):
        row.pk = pk


def _copy(rows: Sequence[Model]) -> None:
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = meta.concrete_fields
    columns = ", ".join(quote(str(field.column)) for field in fields)
    values_of = attrgetter(*(field.attname for field in fields))
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {quote(meta.db_table)} ({columns}) FROM STDIN (FORMAT BINARY)") as copy,
    ):
        # psycopg knows a type by its name without the length: "varchar" for "varchar(64)".
        copy.set_types([str(field.db_type(connection)).partition("(")[0] for field in fields])
        for row in rows:
            copy.write_row(values_of(row))
    for row in rows:
        row._state.adding, row._state.db = False, connection.alias
