"""Runs the search language over the index of sent mail.

Each mail's own entry decides whether it matches. The database's full-text index only says which entries are
worth looking at.
"""

import operator
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import reduce
from itertools import chain
from typing import assert_never

from django.db.models import Exists, OuterRef, Q, QuerySet

from email_tools.models import OutboundMessage, SentWords
from email_tools.sent_index import LANGUAGE
from inboxes import search
from inboxes.models import Inbox, Thread, ThreadLabel
from inboxes.search import index, parser, sql, words
from inboxes.search.conditions import label_keys, whole_address
from inboxes.search.index import Field
from inboxes.search.parser import After, And, Before, HasAttachment, IsUnread, Label, Not, Or, Term, Text

# The newest mail is read first, this many for each match that is wanted. The index is slow for a word that
# is in most mail, and such a word is found there.
_NEWEST_PER_MATCH = 20


@dataclass(frozen=True)
class _Condition:
    check: Q
    # A mail that passes the check has a token of each of these sets.
    token_sets: sql.TokenSets = ()


def newest_matches(
    listed: QuerySet[OutboundMessage], text: str, zone: tzinfo, *, count: int, label_threads: QuerySet[Thread]
) -> list[int]:
    """Return the primary keys of the first `count` mails of a list, newest first, that match a search.

    `label:` sees only the labels of `label_threads`.
    """
    term = parser.parse(text, zone)
    if term is None:
        return []
    condition = _condition(term, label_threads)
    matches = OutboundMessage.objects.filter(condition.check).order_by("-created_at", "-pk")
    ids, newest = listed.values("pk"), count * _NEWEST_PER_MATCH
    with search.time_limit():
        found = _first(matches.filter(pk__in=ids[:newest]), count)
        if len(found) == count or not ids[newest:].exists():
            return found
        if not condition.token_sets:
            return _first(listed.filter(condition.check), count)
        # Start from the hits. If it saw the list's own filters, the database might read the whole list.
        hits = sql.with_tokens(matches, condition.token_sets, SentWords)
        return _first(hits.filter(Exists(listed.filter(pk=OuterRef("pk")))), count)


def _first(mail: QuerySet[OutboundMessage], count: int) -> list[int]:
    return list(mail.values_list("pk", flat=True)[:count])


def _condition(term: Term, label_threads: QuerySet[Thread]) -> _Condition:
    match term:
        case And(terms):
            return _all_of([_condition(one, label_threads) for one in terms])
        case Or(terms):
            return _any_of([_condition(one, label_threads) for one in terms])
        case Not(negated):
            return _Condition(~_condition(negated, label_threads).check)
        case Text(field=Field.ANY):
            # People look for sent mail by whom it went to, so plain words cover the recipients too.
            return _any_of([_text(term), _text(replace(term, field=Field.TO))])
        case Text():
            return _text(term)
        case HasAttachment():
            return _has_one_of({index.HAS_ATTACHMENT})
        case IsUnread():
            return _Condition(Q(pk__in=[]))
        case Label(name):
            keys = label_keys(name, Inbox.objects.only("labels"))
            labelled = ThreadLabel.objects.filter(key__in=keys, thread__in=label_threads)
            return _Condition(Q(thread_id__in=labelled.values("thread__uid")))
        case After(time):
            return _Condition(Q(created_at__gte=time))
        case Before(time):
            return _Condition(Q(created_at__lt=time))
    assert_never(term)


def _all_of(conditions: list[_Condition]) -> _Condition:
    check = reduce(operator.and_, [one.check for one in conditions])
    return _Condition(check, [tokens for one in conditions for tokens in one.token_sets])


def _any_of(conditions: list[_Condition]) -> _Condition:
    check = reduce(operator.or_, [one.check for one in conditions])
    # `(a b) OR (c d)` needs `(a OR c) (b OR d)`. An alternative without tokens leaves nothing to ask for.
    in_step = zip(*(one.token_sets for one in conditions), strict=False)
    return _Condition(check, [set(chain.from_iterable(sets)) for sets in in_step])


def _text(term: Text) -> _Condition:
    if term.field in (Field.FROM, Field.TO) and (address := whole_address(term.text)):
        return _has_one_of({index.address_token(term.field, address)})
    found = words.split(term.text)
    if term.is_phrase:
        in_order = Q(entry__ordered_words__contains=index.ordered(term.field, found))
        return _Condition(in_order, [index.word_tokens(term.field, [word], None) for word in found])
    return _has_one_of(index.word_tokens(term.field, found, LANGUAGE if term.field.has_inflections else None))


def _has_one_of(tokens: set[str]) -> _Condition:
    check = reduce(operator.or_, [Q(entry__words__contains=f" {token} ") for token in sorted(tokens)])
    return _Condition(check, [tokens])
