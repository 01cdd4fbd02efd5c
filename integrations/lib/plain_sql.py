"""Reads and writes model instances with SQL that is put together once, for the busiest paths.

The ORM builds and compiles a query anew each time, which takes several times as long as running it. Accepting
and sending a mail need about thirty small queries, so they use this module. Use the ORM everywhere else.

Nothing here sends signals, calls `save()`, applies a manager's filter, or handles multi-table inheritance.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

from integrations.lib.db import execute, rows

Row = TypeVar("Row", bound=models.Model)

# SQLite takes 32,766 values in one statement, and PostgreSQL twice as many.
_MAX_VALUES = 30_000


def placeholders(values: Collection[Any]) -> str:
    """Return the placeholders for `IN (...)`. With no values, the condition matches nothing."""
    return ", ".join(["%s"] * len(values)) or "NULL"


def time_value(time: datetime) -> Any:
    """Return a time as an argument for raw SQL. SQLite stores times as text, in UTC."""
    return _TIME_FIELD.get_db_prep_value(time, connection)


_TIME_FIELD: "models.DateTimeField[datetime, datetime]" = models.DateTimeField()


@cache
def _stored_fields(model: type[models.Model]) -> list[Any]:
    return [field for field in model._meta.fields if field.concrete]


def _converter(field: Any) -> Callable[[Any], Any] | None:
    """Return the function that turns what the database driver gives into the field's Python value."""
    if hasattr(field, "from_db_value"):
        return lambda value: field.from_db_value(value, None, connection)
    if isinstance(field, models.DateTimeField):
        return lambda value: value if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(field, models.BooleanField | models.UUIDField):
        return field.to_python
    return None


class _Table:
    """One model's columns in a SELECT."""

    def __init__(self, model: type[models.Model], alias: str, defer: Collection[str] = ()) -> None:
        fields = [field for field in _stored_fields(model) if field.name not in defer]
        self.model, self.alias = model, alias
        self.columns = [f'{alias}."{field.column}"' for field in fields]
        self._names = [field.attname for field in fields]
        self._pk_position = fields.index(model._meta.pk)
        self._converters = [
            (at, convert) for at, field in enumerate(fields) if (convert := _converter(field))
        ]

    def load(self, values: list[Any]) -> Any:
        """Return the instance, or None where an outer join found no row."""
        if values[self._pk_position] is None:
            return None
        for position, convert in self._converters:
            if values[position] is not None:
                values[position] = convert(values[position])
        return self.model.from_db(DEFAULT_DB_ALIAS, self._names, values)


class Select(Generic[Row]):
    """Like `model.objects.select_related(*related).defer(*defer)`. List "a" before "a__b"."""

    def __init__(self, model: type[Row], *related: str, defer: Collection[str] = ()) -> None:
        self._tables = {"": _Table(model, "t", defer)}
        self._joins = [f'"{model._meta.db_table}" t']
        for path in related:
            parent_path, _, name = path.rpartition("__")
            parent = self._tables[parent_path]
            field: Any = parent.model._meta.get_field(name)
            table = self._tables[path] = _Table(field.related_model, f"t{len(self._tables)}")
            meta = table.model._meta
            self._joins.append(
                f'LEFT JOIN "{meta.db_table}" {table.alias} '
                f'ON {table.alias}."{meta.pk.column}" = {parent.alias}."{field.column}"'
            )

    @cached_property
    def _sql(self) -> str:
        columns = [column for table in self._tables.values() for column in table.columns]
        return f"SELECT {', '.join(columns)} FROM {' '.join(self._joins)}"

    def where(self, condition: str, *arguments: Any, lock: str = "") -> list[Row]:
        """Return the matching rows. In `condition`, which may end with ORDER BY, the model's table is `t`.

        `lock` is a clause such as "FOR UPDATE". SQLite needs none, as a transaction locks the whole database.
        """
        if lock and connection.vendor != "sqlite":
            assert connection.in_atomic_block
            condition = f"{condition} {lock}"
        return [self._load(values) for values in rows(f"{self._sql} WHERE {condition}", *arguments)]

    def _load(self, values: Sequence[Any]) -> Any:
        loaded, start = {}, 0
        for path, table in self._tables.items():
            end = start + len(table.columns)
            instance = loaded[path] = table.load(list(values[start:end]))
            if path and instance is not None:
                parent_path, _, name = path.rpartition("__")
                setattr(loaded[parent_path], name, instance)
            start = end
        return loaded[""]


@cache
def _is_plain(field: Any) -> bool:
    """Return whether the driver takes the field's values as they are, so that preparing them is needless."""
    kinds = (
        models.CharField,
        models.TextField,
        models.BooleanField,
        models.BigIntegerField,
        models.BigAutoField,
    )
    return type(field.target_field if field.is_relation else field) in kinds


def _for_database(field: Any, values: Sequence[Any], database: Any) -> Sequence[Any]:
    if _is_plain(field):
        return values
    return [field.get_db_prep_save(value, database) for value in values]


def insert(instances: Sequence[models.Model], *, ignore_conflicts: bool = False) -> None:
    """Like `bulk_create`, for models that do not rely on `auto_now` or on a `db_default` alone.

    With `ignore_conflicts`, the instances do not get their primary keys.
    """
    if not instances:
        return
    model, database = type(instances[0]), connections[DEFAULT_DB_ALIAS]
    fields = _stored_fields(model)
    all_values = map(attrgetter(*(field.attname for field in fields)), instances)
    by_field = {}
    for field, values in zip(fields, zip(*all_values, strict=True), strict=True):
        # Leave out a new id, and a column that is null anyway.
        if values.count(None) < len(values):
            by_field[field.column] = _for_database(field, values, database)
    columns = ", ".join(f'"{column}"' for column in by_field)
    by_row = list(zip(*by_field.values(), strict=True))
    size = _MAX_VALUES // len(by_field)
    for start in range(0, len(instances), size):
        batch = by_row[start : start + size]
        tuples = ", ".join([f"({placeholders(by_field)})"] * len(batch))
        sql = f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES {tuples}'
        arguments = [value for values in batch for value in values]
        if ignore_conflicts:
            execute(f"{sql} ON CONFLICT DO NOTHING", *arguments)
            continue
        new_keys = rows(f'{sql} RETURNING "{model._meta.pk.column}"', *arguments)
        for instance, (key,) in zip(instances[start : start + size], new_keys, strict=True):
            if instance.pk is None:
                instance.pk = key
            instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def update(instances: Sequence[models.Model], names: Collection[str]) -> None:
    """Like `bulk_update`: store these fields of rows that exist."""
    if not instances:
        return
    meta, database = instances[0]._meta, connections[DEFAULT_DB_ALIAS]
    fields: list[Any] = [meta.get_field(name) for name in names]
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    by_field = [
        _for_database(field, [getattr(instance, field.attname) for instance in instances], database)
        for field in [*fields, meta.pk]
    ]
    arguments = list(zip(*by_field, strict=True))
    sql = f'UPDATE "{meta.db_table}" SET {assignments} WHERE "{meta.pk.column}" = %s'
    if len(arguments) == 1:
        execute(sql, *arguments[0])
        return
    with database.cursor() as cursor:
        cursor.executemany(sql, arguments)
