"""A query for one row and its `select_related` rows, which the ORM writes only once.

Writing the query for a caller's credential took a fifth of a `send_email` call. This leans on Django's
compiler, which is not a public API: every call passes through it, so any test shows if it breaks.
"""

from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet, query

from integrations.lib.db import rows

Row = TypeVar("Row", bound=Model)
_populators: Any = query.get_related_populators  # django-stubs describes a later Django's.


class Lookup(Generic[Row]):
    def __init__(self, among: QuerySet[Row], unique_text_field: str) -> None:
        self._rows = among.filter(**{unique_text_field: "?"})

    @cached_property
    def _written(self) -> tuple[Any, str]:
        compiler = self._rows.query.clone().get_compiler(self._rows.db)
        sql, [_only_argument] = compiler.as_sql()
        return compiler, sql

    def find(self, value: str) -> Row | None:
        (compiler, sql), model, database = self._written, self._rows.model, self._rows.db
        for values in compiler.results_iter([rows(sql, value)]):
            names = [field.attname for field in model._meta.concrete_fields]
            row = model.from_db(database, names, values[: len(names)])
            for related in _populators(compiler.klass_info, compiler.select, database):
                related.populate(values, row)
            return row
        return None
