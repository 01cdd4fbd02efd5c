"""The search of the activity log, by address, agent, inbox, person, text or a mail's id."""

import json
import re

from django.db import connection
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from activity.models import Activity
from inboxes.access import NO_ID, parse_id
from integrations.admin.base import MAX_SEARCH_WORDS
from integrations.lib import addresses
from integrations.models import Agent

# `Ada Lovelace <ada@example.org>`, as it is copied from a mail program.
_NAMED_ADDRESS = re.compile(r"[^<>]*<([^<>\s]+@[^<>\s]+)>")
_PHRASE_OR_WORD = re.compile(r'["“”]([^"“”]+)["“”]|(\S+)')


def search(entries: QuerySet[Activity], text: str) -> QuerySet[Activity]:
    """Return the entries that hold every word and every phrase in quotation marks.

    There is no index on the words, which would slow every send down. So a rare word reads the whole log.
    """
    text = text.strip()
    if (uid := parse_id(text)) != NO_ID and (of_mail := entries.filter(mail_id=uid)).exists():
        return of_mail
    if named := _NAMED_ADDRESS.fullmatch(text):
        text = named[1]
    terms = [phrase or word for phrase, word in _PHRASE_OR_WORD.findall(text)][:MAX_SEARCH_WORDS]
    return entries.alias(data_text=Cast("data", TextField())).filter(*map(_holds, terms))


def _holds(term: str) -> Q:
    if "@" in term:
        term = term.removeprefix("mailto:").strip("<>,;")
    # SQLite ignores case only in ASCII, so other letters are tried in their usual spellings.
    spellings = {term} if term.isascii() else {term, term.lower(), term.upper(), term.title()}
    if "@" in term[1:] and not term.isascii():
        spellings.add(addresses.comparable(term))
    found = Q()
    for spelling in spellings:
        found |= Q(data_text__icontains=_as_stored(spelling))
        found |= Q(actor__icontains=spelling) | Q(subscriber__icontains=spelling)
    found |= Q(type__icontains=term)
    # An entry has the name that its agent had at the time.
    if renamed := list(Agent.objects.filter(name__iexact=term).values_list("pk", flat=True)):
        found |= Q(agent_id__in=renamed)
    return found


def _as_stored(text: str) -> str:
    """Write text as it stands inside stored JSON. On SQLite, that has escapes for all but ASCII."""
    return json.dumps(text, ensure_ascii=connection.vendor == "sqlite")[1:-1]
