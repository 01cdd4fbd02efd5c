"""Parses the search language, which follows Gmail's. Every text parses: what is no operator is words."""

import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from inboxes.search import words
from inboxes.search.index import Field
from integrations.lib.text import storable
from integrations.lib.times import parse_time

MAX_LENGTH = 1000
# Deeper brackets are ignored, because SQLite parses only so many levels.
MAX_DEPTH = 4


@dataclass(frozen=True)
class Text:
    """A word, or words that must follow each other. Only a word without quotes finds its inflections."""

    field: Field
    text: str
    quoted: bool = False

    @property
    def is_phrase(self) -> bool:
        """Whether a mail must have exactly these words, in this order.

        That goes for one word too if it is quoted, or so long that the index holds only its start.
        """
        found = words.split(self.text)
        return self.quoted or len(found) > 1 or len(found[0]) >= words.WORD_LENGTH


@dataclass(frozen=True)
class HasAttachment:
    pass


@dataclass(frozen=True)
class IsUnread:
    pass


@dataclass(frozen=True)
class Label:
    name: str


@dataclass(frozen=True)
class After:
    time: datetime


@dataclass(frozen=True)
class Before:
    time: datetime


@dataclass(frozen=True)
class Not:
    term: "Term"


@dataclass(frozen=True)
class And:
    terms: tuple["Term", ...]


@dataclass(frozen=True)
class Or:
    terms: tuple["Term", ...]


Term = Text | HasAttachment | IsUnread | Label | After | Before | Not | And | Or

_TEXT_OPERATORS = ("from", "to", "subject", "filename")
_OPERATORS = (*_TEXT_OPERATORS, "label", "has", "is", "after", "before", "newer_than", "older_than")
_TOKEN = re.compile(
    rf"""(?P<minus>-?)
    (?:(?P<operator>(?ai:{"|".join(_OPERATORS)})):\s*)?
    (?:"(?P<phrase>[^"]*)"? | (?P<bracket>[()]) | (?P<bare>[^\s"()]+))""",
    re.VERBOSE,
)
_CURLY_QUOTES = re.compile("[“”„«»\uff02]")
# Other punctuation joins words into a code, an address or a file name. These do so only in a number.
_SEPARATOR = re.compile(r"(?<!\d)[,:]|[,:](?!\d)|[;|!?\u3001\u3002\uff0c]")
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019]s\b", re.IGNORECASE)


def parse(text: str, zone: tzinfo = UTC) -> Term | None:
    """Return what a search asks for, or None if it has neither words nor operators."""
    text = _CURLY_QUOTES.sub('"', storable(text[:MAX_LENGTH]))
    return _Parser(text, zone).group(depth=0, operator="")


class _Parser:
    def __init__(self, text: str, zone: tzinfo) -> None:
        self.tokens = deque(_TOKEN.finditer(text))
        self.zone = zone

    def group(self, depth: int, operator: str) -> Term | None:
        """Read terms up to the closing bracket. As in Gmail, `a b OR c` means `a (b OR c)`."""
        required: list[list[Term]] = []
        after_or = False
        ignored_brackets = 0
        while self.tokens:
            token = self.tokens.popleft()
            if token["bracket"] == ")":
                if depth and not ignored_brackets:
                    break
                ignored_brackets = max(ignored_brackets - 1, 0)
            elif token["bracket"] and depth == MAX_DEPTH:
                ignored_brackets += 1
            elif token[0] in ("OR", "AND"):
                after_or = token[0] == "OR"
            elif term := self.term(token, depth, operator):
                if after_or and required:
                    required[-1].append(term)
                else:
                    required.append([term])
                after_or = False
        return _join(And, [_join(Or, alternatives) for alternatives in required])

    def term(self, token: re.Match[str], depth: int, group_operator: str) -> Term | None:
        operator = (token["operator"] or group_operator).lower()
        if token["bracket"]:
            term = self.group(depth + 1, operator)
        elif token["phrase"] is not None:
            term = self.value(operator, token["phrase"], quoted=True)
        else:
            term = self.value(operator, token["bare"], quoted=False)
        return Not(term) if term and token["minus"] else term

    def value(self, operator: str, value: str, *, quoted: bool) -> Term | None:
        if not operator or operator in _TEXT_OPERATORS:
            return _text(Field(operator), value, quoted=quoted)
        if term := _filter(operator, value.strip().rstrip(",;"), self.zone):
            return term
        return _join(And, [Text(Field.ANY, operator), _text(Field.ANY, value, quoted=quoted)])


def _join(kind: type[And] | type[Or], terms: Sequence[Term | None]) -> Term | None:
    distinct = tuple(dict.fromkeys(term for term in terms if term))
    if len(distinct) > 1:
        return kind(distinct)
    return distinct[0] if distinct else None


def _text(field: Field, value: str, *, quoted: bool) -> Term | None:
    if quoted:
        pieces = [value]
    elif "@" in value:
        pieces = _SEPARATOR.split(value)
    else:
        pieces = _SEPARATOR.split(_POSSESSIVE.sub("", value))
    return _join(And, [Text(field, piece, quoted) for piece in pieces if words.split(piece)])


def _filter(operator: str, value: str, zone: tzinfo) -> Term | None:
    """Return the term of an operator that does not look for words, or None if its value makes no sense."""
    if operator == "label":
        return Label(value) if value else None
    if operator == "has":
        return HasAttachment() if value.lower() in ("attachment", "attachments") else None
    if operator == "is":
        return IsUnread() if value.lower() == "unread" else None
    with suppress(ValueError):
        time = _time(value.lower(), zone)
        return After(time) if operator in ("after", "newer_than") else Before(time)
    return None


def _time(value: str, zone: tzinfo) -> datetime:
    """Parse a time, with Gmail's own forms: Unix time, month/day/year, and `m` for months."""
    if re.fullmatch(r"[0-9]{9,10}", value):
        return datetime.fromtimestamp(int(value), UTC)
    if date := re.fullmatch(r"(0?[1-9]|1[0-2])/([0-9]{1,2})/([0-9]{4})", value):
        value = f"{date[3]}/{date[1]}/{date[2]}"
    elif re.fullmatch(r"[0-9]+m", value):
        value = value.replace("m", " months")
    return parse_time(value, zone)
