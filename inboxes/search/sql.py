"""Looks tokens up in the database's full-text index: FTS5 on SQLite, and GIN on PostgreSQL.

This is the only part of search that differs between the databases.
"""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from django.db import connection
from django.db.models import F, Lookup, Model, Q, QuerySet
from django.db.models.expressions import RawSQL

from inboxes import order
from inboxes.models import Message, Words
from inboxes.search.words import exact_words

# A mail must have at least one token of every set.
TokenSets = Sequence[Collection[str]]
_Mail = TypeVar("_Mail", bound=Model)

# With up to this many hits, their ids are fetched first and the messages are looked up by id. With more, it
# is faster to scan from the newest mail, because a match comes soon.
_MAX_LISTED_HITS = 2000


class _InArray(Lookup[Any]):
    """Like IN with a subquery, but PostgreSQL then always looks each hit up by id."""

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, column_params = compiler.compile(self.lhs)
        subquery, subquery_params = compiler.compile(self.rhs)
        return f"{column} = ANY(ARRAY{subquery})", [*column_params, *subquery_params]


def has_tokens(token_sets: TokenSets) -> Q:
    """Return the condition that a message has these tokens. It may be negated, or joined with OR."""
    return Q(pk__in=_hits(token_sets))


def with_tokens(
    messages: QuerySet[_Mail], token_sets: TokenSets, entries: type[Model] = Words
) -> QuerySet[_Mail]:
    """Like filtering by `has_tokens`, but the database starts from the hits and not from the messages.

    `entries` is the model that holds the tokens of these messages.
    """
    hits = _hits(token_sets, entries)
    if connection.vendor == "sqlite":
        return messages.filter(pk__in=hits)
    return messages.filter(_InArray(F("pk"), hits))


def few_hits(token_sets: TokenSets) -> list[int] | None:
    """Return the ids of the messages that have these tokens, or None if there are too many to list."""
    hits = _hits(token_sets)
    return _listed(hits.sql, hits.params)


def _listed(hits: str, arguments: Sequence[Any]) -> list[int] | None:
    with connection.cursor() as cursor:
        cursor.execute(f"{hits} LIMIT {_MAX_LISTED_HITS + 1}", arguments)
        ids = [row[0] for row in cursor.fetchall()]
    return ids if len(ids) <= _MAX_LISTED_HITS else None


def _hits(token_sets: TokenSets, entries: type[Model] = Words) -> RawSQL:
    if connection.vendor == "sqlite":
        # Tokens have no quotes in them, so none can be read as FTS5 syntax.
        groups = (" OR ".join(f'"{token}"' for token in sorted(tokens)) for tokens in token_sets)
        expression = " AND ".join(f"({group})" for group in groups)
        table = f"{entries._meta.db_table}_index"
        return RawSQL(f"SELECT rowid FROM {table} WHERE {table} MATCH %s", [expression])
    # The third migrations of `inboxes` and `email_tools` define these functions.
    lines = "\n".join(" ".join(sorted(tokens)) for tokens in token_sets)
    return RawSQL(f"SELECT {entries._meta.app_label}_search(%s)", [lines])


def with_exact_words(messages: QuerySet[Message], query: str) -> QuerySet[Message]:
    """Keep the mail of a list whose subject or body has all these words as written. This is `query`."""
    if not (wanted := sorted(exact_words(query))):
        return messages.none()
    if connection.vendor == "sqlite":
        hits = "SELECT rowid FROM inboxes_words_index WHERE inboxes_words_index MATCH %s"
        argument = " ".join(f'"{word}"' for word in wanted)
    else:
        hits = (
            "SELECT message_id FROM inboxes_words "
            """WHERE string_to_array(words, ' ') COLLATE "C" @> string_to_array(%s, ' ')"""
        )
        argument = " ".join(wanted)
    ids = _listed(hits, [argument])
    if ids is None:
        return messages.filter(pk__in=RawSQL(hits, [argument]))
    return order.among(messages, ids)
