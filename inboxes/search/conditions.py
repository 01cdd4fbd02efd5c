"""Turns a parsed search into a filter on messages."""

import operator
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice, product
from typing import assert_never

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, StrIndex
from django.db.models.lookups import GreaterThan

from inboxes import order
from inboxes.fields import label_key
from inboxes.models import Inbox, Message, Thread, ThreadLabel, Unread, UnreadMark, Words
from inboxes.search import index, sql, words
from inboxes.search.index import Field
from inboxes.search.parser import After, And, Before, HasAttachment, IsUnread, Label, Not, Or, Term, Text
from integrations.models import Agent

_MAX_COMBINATIONS = 16
_ADDRESS = re.compile(r"[^@\s*]+@[^@\s*]+\.[^@\s*]+")
_AROUND_ADDRESS = "<>'. "
# Where the words of each field are in a message, for entries that release 0.1 made.
_COLUMNS = {
    Field.FROM: ["from_name", "from_address"],
    Field.TO: ["to", "cc"],
    Field.SUBJECT: ["subject"],
    Field.FILENAME: ["attachments"],
}


@dataclass(frozen=True)
class Condition:
    """A message matches if the index has its `token_sets`, and it then passes the slower `check`."""

    token_sets: sql.TokenSets = ()
    check: Q | None = None


@dataclass(frozen=True)
class Scope:
    """Whose search it is, and which mail it covers."""

    agent: Agent | None
    inboxes: Sequence[Inbox]
    # True while some mail still has its entry from release 0.1, which holds only the exact words.
    has_old_entries: bool
    # Tokens that all the searched mail has. They change no result, but spare the index the other mail.
    token_sets: sql.TokenSets = ()
    # If set, `label:` sees the labels of only these threads.
    label_threads: QuerySet[Thread] | None = None

    def within(self, tokens: Collection[str]) -> "Scope":
        return replace(self, token_sets=[*self.token_sets, tokens])


def apply(messages: QuerySet[Message], term: Term, scope: Scope) -> QuerySet[Message]:
    """Return the messages that match the term."""
    condition = _condition(term, scope)
    if condition.token_sets:
        messages = sql.with_tokens(messages, [*condition.token_sets, *scope.token_sets])
    return messages.filter(condition.check) if condition.check else messages


def apply_to_list(listed: QuerySet[Message], term: Term, scope: Scope) -> QuerySet[Message]:
    """Like `apply`, for the first matches in a long list (see inboxes.order)."""
    condition = _condition(term, scope)
    if condition.token_sets:
        token_sets = [*condition.token_sets, *scope.token_sets]
        ids = sql.few_hits(token_sets)
        listed = listed.filter(sql.has_tokens(token_sets)) if ids is None else order.among(listed, ids)
    return listed.filter(condition.check) if condition.check else listed


def is_rare(term: Term, scope: Scope) -> bool:
    """Return whether the index rules out all but a few messages."""
    token_sets = required_tokens(term, scope)
    return bool(token_sets) and sql.few_hits([*token_sets, *scope.token_sets]) is not None


def required_tokens(term: Term, scope: Scope) -> sql.TokenSets:
    return _condition(term, scope).token_sets


def _condition(term: Term, scope: Scope) -> Condition:
    match term:
        case And(terms):
            wanted = [_condition(one, scope) for one in terms if not isinstance(one, Not)]
            # `-a -b` is `-(a OR b)`, which asks the index only once.
            if unwanted := tuple(one.term for one in terms if isinstance(one, Not)):
                wanted.append(_condition(Not(Or(unwanted)), scope))
            return _all_of(wanted)
        case Or(terms):
            return _any_of([_condition(one, scope) for one in terms], scope)
        case Not(negated):
            return Condition(check=~_as_q(_condition(negated, scope), scope))
        case Text():
            found = _text(term, scope)
            return _any_of([found, _text_in_old_entry(term)], scope) if scope.has_old_entries else found
        case HasAttachment():
            if scope.has_old_entries:
                return Condition(check=~Q(attachments=[]))
            return Condition([{index.HAS_ATTACHMENT}])
        case IsUnread():
            return Condition(check=_is_unread(scope.agent))
        case Label(name):
            return Condition(check=_has_label(name, scope))
        case After(time):
            return Condition(check=Q(received_at__gte=time))
        case Before(time):
            return Condition(check=Q(received_at__lt=time))
    assert_never(term)


def _all_of(conditions: Sequence[Condition]) -> Condition:
    token_sets = [tokens for condition in conditions for tokens in condition.token_sets]
    checks = [condition.check for condition in conditions if condition.check]
    return Condition(token_sets, reduce(operator.and_, checks) if checks else None)


def _any_of(conditions: Sequence[Condition], scope: Scope) -> Condition:
    if len(conditions) == 1:
        return conditions[0]
    # `a OR (b c)` is `(a OR b) (a OR c)`. There can be very many such combinations, but any of them narrows
    # the search correctly, and the check decides.
    combinations = product(*(condition.token_sets for condition in conditions))
    token_sets = [set(chain.from_iterable(sets)) for sets in islice(combinations, _MAX_COMBINATIONS)]
    if all(len(condition.token_sets) == 1 and not condition.check for condition in conditions):
        return Condition(token_sets)
    return Condition(token_sets, reduce(operator.or_, [_as_q(one, scope) for one in conditions]))


def _as_q(condition: Condition, scope: Scope) -> Q:
    found = sql.has_tokens([*condition.token_sets, *scope.token_sets]) if condition.token_sets else Q()
    return found & (condition.check or Q())


def _text(term: Text, scope: Scope) -> Condition:
    if term.field in (Field.FROM, Field.TO) and (whole := _whole_addresses(term, scope)):
        return Condition([{index.address_token(term.field, address) for address in whole}])
    found = words.split(term.text)
    # A single word in quotes is checked too, because the index also finds the words that it is the stem of.
    if term.is_phrase:
        return _phrase(term, found)
    if not term.field.has_inflections:
        return Condition([index.word_tokens(term.field, found, None)])
    return _inflected_word(term.field, found[0], scope)


def _whole_addresses(term: Text, scope: Scope) -> list[str]:
    """Return the address that the term names in full or, for `me`, the addresses of the inboxes."""
    given = [term.text]
    if term.text.strip(_AROUND_ADDRESS).lower() == "me":
        given = [address for inbox in scope.inboxes for address in (inbox.address, inbox.username)]
    return [address for text in given if (address := whole_address(text))]


def whole_address(text: str) -> str | None:
    """Return the address if the text is one in full, and not just a part of one."""
    # The address may follow a name, as in "Ada <ada@example.org>".
    address = text.rpartition("<")[2].strip(_AROUND_ADDRESS)
    return address if _ADDRESS.fullmatch(address) else None


def _inflected_word(field: Field, word: str, scope: Scope) -> Condition:
    """Match a word by its stems in the language of each message's inbox."""
    inbox_ids: dict[frozenset[str], list[int]] = {}
    for inbox in scope.inboxes:
        tokens = frozenset(index.word_tokens(field, [word], inbox.language))
        inbox_ids.setdefault(tokens, []).append(inbox.pk)
    if len(inbox_ids) == 1:
        return Condition(list(inbox_ids))
    return _any_of([Condition([tokens], Q(inbox_id__in=ids)) for tokens, ids in inbox_ids.items()], scope)


def _phrase(term: Text, found: list[str]) -> Condition:
    """Find the mail that has all the words, and then check their order."""
    needed = {*found, *words.letter_pairs(term.text)} if term.field == Field.ANY else set(found)
    token_sets = [index.word_tokens(term.field, [word], None) for word in sorted(needed)]
    position = StrIndex("ordered_words", Value(index.ordered(term.field, found)))
    # Not Exists, which PostgreSQL may answer by reading the entries of all mail.
    in_entry = Subquery(Words.objects.filter(pk=OuterRef("pk")).values_list(position))
    return Condition(token_sets, Q(GreaterThan(Coalesce(in_entry, 0), 0)))


def _text_in_old_entry(term: Text) -> Condition:
    """Match mail whose entry has not been rebuilt yet. The order of a phrase's words cannot be checked."""
    is_old = Q(Exists(Words.objects.filter(pk=OuterRef("pk"), inbox_id=None)))
    if term.field == Field.ANY:
        exact = words.exact_words(term.text) or words.split(term.text)
        return Condition([{word} for word in sorted(exact)], is_old)
    in_columns = [Q(**{f"{name}__icontains": term.text}) for name in _COLUMNS[term.field]]
    return Condition(check=reduce(operator.or_, in_columns) & is_old)


def _is_unread(agent: Agent | None) -> Q:
    if agent:
        return Q(Exists(Unread.objects.filter(agent=agent, message=OuterRef("pk"))))
    # An agent has read a mail if it has caught up to that mail, and has no Unread row for it.
    still_unread = Unread.objects.filter(agent=OuterRef("agent"), message=OuterRef(OuterRef("pk")))
    readers = UnreadMark.objects.filter(
        ~Exists(still_unread), inbox=OuterRef("inbox"), up_to__gte=OuterRef("pk")
    )
    marked_unread = Q(Exists(Unread.objects.filter(message=OuterRef("pk"))))
    return ~Q(Exists(readers)) & (Q(starts_read=None) | marked_unread)


def label_keys(name: str, inboxes: Iterable[Inbox]) -> list[str]:
    """Return the keys that `label:` means. As in Gmail, hyphens may stand for spaces and slashes."""
    key = label_key(name)
    known = {label_key(label) for inbox in inboxes for label in inbox.labels}
    return [key] if key in known else [key, *(one for one in known if re.sub("[ /]", "-", one) == key)]


def _has_label(name: str, scope: Scope) -> Q:
    labelled = ThreadLabel.objects.filter(key__in=label_keys(name, scope.inboxes))
    # The first condition is quick, but a thread's uid is unique only within its inbox.
    same_thread = labelled.filter(thread__inbox=OuterRef("inbox"), thread__uid=OuterRef("thread_id"))
    if scope.label_threads is not None:
        same_thread = same_thread.filter(Exists(scope.label_threads.filter(pk=OuterRef("thread"))))
    return Q(thread_id__in=labelled.values("thread__uid")) & Q(Exists(same_thread))
