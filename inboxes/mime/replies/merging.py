"""Puts the quoted lines that are worth keeping back among the sender's own lines."""

from dataclasses import dataclass, field
from typing import NamedTuple

from inboxes.mime.replies import inline_answers

# How many lines of each quoted question are kept above an answer.
_CONTEXT_LINES = 2


@dataclass
class Quote:
    """A run of lines that begin with ">", or the history at the end of a mail that has no such marks."""

    # The index in the sender's own lines before which the quote stood.
    position: int
    lines: list[str]
    # True if the sender quoted this on purpose, which makes it part of the new text.
    keep: bool = False
    # The attribution above it, if the sender may have typed that by hand.
    doubtful_attribution: list[str] = field(default_factory=list)


class Merged(NamedTuple):
    lines: list[str]
    # True if lines that may hold an answer were left out for lack of room.
    truncated: bool


def merge(own_lines: list[str], quotes: list[Quote], room: int, html: inline_answers.HtmlSource) -> Merged:
    """Return the lines of the new text.

    Lines that may be mere history are added only while the text stays within `room` characters, so that
    they never push out the sender's own words.
    """
    highlights = inline_answers.Highlights(html)
    # The indexes of the lines to keep, for each quote.
    chosen = [
        set(range(len(quote.lines))) if quote.keep else inline_answers.marked_lines(quote.lines, highlights)
        for quote in quotes
    ]
    room -= sum(map(len, own_lines)) + len(own_lines)
    for quote, indexes in zip(quotes, chosen, strict=True):
        room -= sum(len(quote.lines[index]) + 1 for index in indexes)

    may_hold_answers = _may_hold_answers(own_lines, quotes)
    truncated = False
    for number, index in _all_lines(quotes) if may_hold_answers else _questions(own_lines, quotes):
        if index in chosen[number]:
            continue
        room -= len(quotes[number].lines[index]) + 1
        if room < 0:
            truncated = may_hold_answers
            break
        chosen[number].add(index)

    lines = own_lines.copy()
    # From the bottom, so that the positions above stay valid.
    for quote, indexes in reversed(list(zip(quotes, chosen, strict=True))):
        lines[quote.position : quote.position] = [quote.lines[index] for index in sorted(indexes)]
    return Merged(lines, truncated)


def _may_hold_answers(own_lines: list[str], quotes: list[Quote]) -> bool:
    """Return whether the sender's words suggest that there are answers in the history, marked or not."""
    history = [quote for quote in quotes if not quote.keep]
    if not history:
        return False
    # A colon above a quote that is kept introduces that quote, and not the history.
    last_kept = [quote.lines[-1] for quote in quotes if quote.keep and not any(own_lines[quote.position :])]
    if inline_answers.points_into_history(own_lines + last_kept):
        return True
    if not inline_answers.says_nothing(own_lines):
        return False
    # A client shows where a ">" quote ends, so people type into one only to answer a question.
    lines = (line for quote in history for line in quote.lines)
    return any("?" in line or not line.startswith(">") for line in lines if line)


def _all_lines(quotes: list[Quote]) -> list[tuple[int, int]]:
    """Return the number of the quote and the index of every quoted line, with older mails last."""
    latest, older = [], []
    for number, quote in enumerate(quotes):
        for index, line in enumerate(quote.lines):
            if line.startswith((">>", "> >")):
                older.append((number, index))
            else:
                latest.append((number, index))
    return latest + older


def _questions(own_lines: list[str], quotes: list[Quote]) -> list[tuple[int, int]]:
    """Return the last lines of each quote that the sender wrote below, if there are several such quotes.

    Answers between quotes make no sense without their questions.
    """
    last_text = max((index for index, line in enumerate(own_lines) if line), default=-1)
    answered = [
        number for number, quote in enumerate(quotes) if quote.position <= last_text and not quote.keep
    ]
    if len(answered) < 2:
        return []
    questions = []
    for number in answered:
        indexes = [index for index, line in enumerate(quotes[number].lines) if line.strip("> ")]
        questions += [(number, index) for index in indexes[-_CONTEXT_LINES:]]
    return questions
