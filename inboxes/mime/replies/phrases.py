"""Patterns for the phrases that mark replies and forwards, built from the rows of `languages`."""

import re
from collections.abc import Iterable

from inboxes.mime.replies.languages import LANGUAGES


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


def _any_of(column: Iterable[str]) -> str:
    """Join one field of all languages into a group that matches any of them."""
    return f"(?:{'|'.join(dict.fromkeys(filter(None, column)))})"


def _words(column: Iterable[str]) -> frozenset[str]:
    return frozenset(word for field in column for word in field.split("|") if word)


# Up to five tags that mailing lists and gateways put before a subject: "[list]", "*SPAM*", "External:".
SUBJECT_TAGS = (
    r"(?:(?:\[[^\]]{0,60}\]|\([^)]{0,30}\)|\{[^}]{0,30}\}|<[^>]{0,30}>|\*+[^*]{1,30}\*+"
    r"|(?:ext|external|extern|externe|external e?-?mail|caution|spam) ?[:-]):? *){0,5}"
)
# "Re" and "Fwd", and their translations.
_REPLY = _any_of(language.reply for language in LANGUAGES)
_FORWARD = _any_of(language.forward for language in LANGUAGES)
# The colon after such a prefix, perhaps with a counter, as in "Re[2]:".
_COLON = r"\.? ?(?:\[\d+\]|\(\d+\))? ?[:：] *"
REPLY_SUBJECT = _pattern(SUBJECT_TAGS + _REPLY + _COLON)
# "Fwd: Plan", "[Fwd: Plan]" or "Plan (fwd)".
FORWARD_SUBJECT = _pattern(rf"{SUBJECT_TAGS}\[?{_FORWARD}{_COLON}|.*\(fwd\)$")
# All the tags and prefixes before the topic of a subject.
SUBJECT_PREFIXES = _pattern(rf"^(?:{SUBJECT_TAGS}(?:{_REPLY}|{_FORWARD}){_COLON}){{0,10}}{SUBJECT_TAGS}")

# The line above a forwarded mail, such as "---------- Forwarded message ---------".
FORWARD_LINE = _pattern(rf"[-_* ]*+{_any_of(language.forward_line for language in LANGUAGES)}[-_* :]*")
# The line above a quoted mail, such as "-----Original Message-----".
ORIGINAL_LINE = _pattern(
    rf"\*?[-_‐—= ]{{2,}}+{_any_of(language.original_line for language in LANGUAGES)}[-_‐—= ]{{2,}}\*?"
)

# The labels in a header block, by the kind of field that each names.
_LABELS = {
    "from": _words(language.from_label for language in LANGUAGES),
    "date": _words(language.date_label for language in LANGUAGES),
    "to": _words(language.to_label for language in LANGUAGES),
    "subject": _words(language.subject_label for language in LANGUAGES),
    "other": _words(language.other_labels for language in LANGUAGES),
}
LABELS = {label: kind for kind, labels in _LABELS.items() for label in labels}

# The verb of an attribution, perhaps with a gender ending, as in "napisał(a)". It begins a word, except in
# Chinese, which has no spaces. The group `first` has the verbs that begin an attribution ("Quoting Ada:").
WROTE = re.compile(
    rf"(?:\b|(?=[写寫])){_any_of(language.wrote for language in LANGUAGES)}\b(?:[(/]\w{{1,2}}\)?)?"
    rf"|^(?P<first>(?i:{_any_of(language.quoting for language in LANGUAGES)}))\b"
)
# The word before the date in an attribution: the "On" of "On Monday, Ada wrote:".
DATE_OPENING = _pattern(rf"{_any_of(language.on for language in LANGUAGES)}\b")
HALF_DAY = _any_of(language.half_day for language in LANGUAGES)
# These show that the sender wrote a line, and not a client.
PRONOUNS = _words(language.pronouns for language in LANGUAGES)
# A line that starts with one of these ("The customer wrote:") does not start with a name.
ARTICLES = _words(language.articles for language in LANGUAGES)
FILLERS = _words(language.fillers for language in LANGUAGES)

# These four match text in lower case, which is much faster than ignoring case.
ANSWERS = re.compile(rf"\b{_any_of(language.answers for language in LANGUAGES)}\b")
_BELOW = _any_of(language.below for language in LANGUAGES)
BELOW = re.compile(rf" {_BELOW}\b")  # The space lets a search skip from word to word.
SEE = re.compile(rf"\b{_any_of(language.see for language in LANGUAGES)} $")
# What follows "see below" if it points to something else, as in "See below for my address".
FOR_SOMETHING_ELSE = re.compile(r" (?:for|my|our|the) ")

# A greeting with at most three names after it, such as "Hi Ada," or "Hello all".
GREETING = _pattern(
    _any_of(language.greeting for language in LANGUAGES)
    + r"(?-i:,?(?: (?:[A-ZÀ-ÞА-Я][\w.-]*|all|team|there|zusammen)){0,3}) ?[,!]?"
)
# A line that a program adds: a phone's "Sent from my iPhone", or a gateway's warning about outside mail.
ADDED_LINE = _pattern(
    rf"{_any_of(language.sent_from for language in LANGUAGES)} .{{1,80}}"
    r"|\W{0,5}(?:caution|warning|external)\b.{0,80}\b(?:outside|external|e?-?mail|sender)\b.{0,300}"
    r"|\W{0,5}(?:external\W{0,5}|you don.t often get email from .{1,300})"
)
