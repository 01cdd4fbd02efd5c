"""Full-text search on the database's own index: FTS5 on SQLite, GIN on PostgreSQL.

We cut text into words ourselves, so both databases find the same mail, and a query is never syntax.
"""

import json
import re
import unicodedata
from collections.abc import Iterator

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from inboxes.models import Message

MAX_WORDS = 100_000
_WORD_LENGTH = 64
_CHUNK = 1 << 20
# With up to this many hits, their ids are fetched first and the messages are looked up by id. With more, it
# is faster to scan from the newest mail, because a match comes soon.
_MAX_LISTED_HITS = 2000

_WORD = re.compile(r"[^\W_]+")
# Thai, Lao, kana, Han and Hangul join words without spaces: they are indexed by letter and by pair.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


def words(text: str) -> set[str]:
    """Return the text's distinct words, normalised and in lower case. It stops soon after MAX_WORDS."""
    found: set[str] = set()
    for chunk in _chunks(text):
        if not chunk.isascii():
            chunk = unicodedata.normalize("NFKC", chunk)
            for run in set(_UNSPACED.findall(chunk)):
                found.update(_WORD.findall(" ".join([*run, *map(str.__add__, run, run[1:])])))
            chunk = _UNSPACED.sub(" ", chunk)
        found.update(_WORD.findall(" ".join(set(chunk.casefold().split()))))
        if len(found) > MAX_WORDS:
            break
    return {word[:_WORD_LENGTH] for word in found}


def _chunks(text: str) -> Iterator[str]:
    """Split a long text at white space, so that indexing it takes little memory."""
    start = 0
    while start < len(text):
        end = start + _CHUNK
        if end < len(text):
            end = max(text.rfind(" ", start, end), text.rfind("\n", start, end)) + 1 or end
        yield text[start:end]
        start = end


def index_text(subject: str, body: str) -> str:
    """Return the text that is stored in the search index for a mail."""
    return " ".join(words(f"{subject}\n{body}"))


def matching(messages: QuerySet[Message], query: str) -> QuerySet[Message]:
    """The messages that have all the query's words in their subject or body."""
    if not (wanted := sorted(words(query))):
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
    with connection.cursor() as cursor:
        cursor.execute(f"{hits} LIMIT {_MAX_LISTED_HITS + 1}", [argument])
        ids = [row[0] for row in cursor.fetchall()]
    if len(ids) > _MAX_LISTED_HITS:
        return messages.filter(pk__in=RawSQL(hits, [argument]))
    if connection.vendor == "sqlite":
        # With a placeholder for each id, every number of hits would be another large statement,
        # and each connection caches its statements.
        return messages.filter(pk__in=RawSQL("SELECT value FROM json_each(%s)", [json.dumps(ids)]))
    return messages.filter(pk__in=ids)
