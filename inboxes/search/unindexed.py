"""Runs a search on one mail that is not in the index, such as one that an agent sent.

It gives the same answer as `conditions` does for a received mail with the same contents.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from inboxes.fields import label_key
from inboxes.search import index, words
from inboxes.search.conditions import whole_address
from inboxes.search.index import Document, Field
from inboxes.search.parser import After, And, Before, HasAttachment, IsUnread, Label, Not, Or, Term, Text


@dataclass(frozen=True)
class SentMail:
    document: Document
    time: datetime
    language: str
    # The keys of its thread's labels.
    labels: Collection[str]


def matches(term: Term, mail: SentMail) -> bool:
    match term:
        case And(terms):
            return all(matches(one, mail) for one in terms)
        case Or(terms):
            return any(matches(one, mail) for one in terms)
        case Not(negated):
            return not matches(negated, mail)
        case Text():
            return _has_text(term, mail)
        case HasAttachment():
            return bool(mail.document.filenames)
        case IsUnread():
            return False
        case Label(name):
            return any(label_key(name) in (key, re.sub("[ /]", "-", key)) for key in mail.labels)
        case After(time):
            return mail.time >= time
        case Before(time):
            return mail.time < time
    assert_never(term)


def _has_text(term: Text, mail: SentMail) -> bool:
    texts = _texts(mail.document, term.field)
    if term.field == Field.FROM and term.text.lower() == "me":
        return True
    if term.field in (Field.FROM, Field.TO) and (address := whole_address(term.text)):
        own = mail.document.recipients if term.field == Field.TO else [mail.document.from_address]
        return index.address_token(term.field, address) in {
            index.address_token(term.field, one) for one in own
        }

    wanted = words.split(term.text)
    if term.is_phrase:
        phrase = index.ordered(Field.ANY, wanted)
        return any(phrase in index.ordered(Field.ANY, words.split(text)) for text in texts)
    language = mail.language if term.field.has_inflections else None
    present = words.distinct(words.split("\n".join(texts)))
    return wanted[0] in present or bool(words.forms(set(wanted), language) & words.forms(present, language))


def _texts(document: Document, field: Field) -> list[str]:
    sender = [document.from_name, document.from_address]
    return {
        Field.ANY: [document.subject, document.body, *sender, *document.filenames],
        Field.FROM: sender,
        Field.TO: [*document.recipients],
        Field.SUBJECT: [document.subject],
        Field.FILENAME: [*document.filenames],
    }[field]
