"""Tells an attribution, such as a client's "On Monday, Ada wrote:", from a sentence that the sender wrote.

The method is to remove the date, the address and the verb. What is left of an attribution is a name. What
is left of a sentence is prose: lower-case words, pronouns and punctuation.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from inboxes.mime.replies import phrases

_MAX_LENGTH = 400
# No client wraps a line that is shorter than this.
_MIN_WRAP_WIDTH = 55
# A short word without digits, such as a month or a weekday in any language.
_WORD = r"[^\W\d][^\s\d]{0,14}"
_DAY = (
    # In digits: "09.03.2026", "3/9/26", "2026/3/9", "2026年3月9日".
    r"\d{1,4}[./-] ?\d{1,2}[./-] ?\d{2,4}|\d{4}/\d\d?/\d|\d{4}年\d\d?月\d\d?日\S{0,3}"
    # The day before the month: "9th March 2026", "9 de marzo de 2026", "9-Mar-26".
    rf"|\d\d?(?:st|nd|rd|th|er|\.)?[ -](?:de )?{_WORD}[ -](?:del? )?(?:\d{{4}}|\d\d(?![\d:]))"
    # The month before the day: "March 9, 2026", or the Hungarian "2026. márc. 9.".
    rf"|{_WORD} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d{{4}}\. {_WORD} \d\d?\."
)
# "16:12", "16h12", "4:12:05 p.m." or "16.12 Uhr", perhaps with an offset from UTC.
_TIME = r"\d\d?[:.h]\d\d(?:[:.]\d\d)?(?: ?[AaPp]\.? ?[Mm]\b\.?| Uhr)?(?: ?(?:GMT|UTC)?[+-]\d\d?:?\d*)?"
# A day, perhaps followed by up to three words ("at", "um") and a time. Or a time alone.
_TIMESTAMP = re.compile(rf"(?P<day>{_DAY})(?P<time>[,.]* (?:{_WORD} ){{0,3}}\(?{_TIME})?|{_TIME}")
# An address in brackets, in which Outlook may nest a <mailto:...>, or a bare address.
_ADDRESS = re.compile(
    r"<[^<>@]{0,100}@[^<>]{1,200}(?:<[^<>]{1,200}> ?)?>|(?<!\S)[^\s@]{1,100}@[^\s,]*[^\s,:]"
)
_ENDINGS = (":", "：", "---")


class Attribution(NamedTuple):
    # How many lines it takes up. Zero means that there is no attribution.
    line_count: int = 0
    # True if it has a date, and also a time or an address. Hardly anyone types that by hand.
    certain: bool = False


class _Verdict(Enum):
    """How sure we are that a line is an attribution."""

    NO = auto()
    POSSIBLE = auto()
    CERTAIN = auto()


def find_attribution(lines: Sequence[str]) -> Attribution:
    """Return the attribution with which these lines end.

    Gmail wraps an attribution over up to three lines, so this tries the last one, two and three.
    """
    found = Attribution()
    if not lines or not (lines[-1].endswith(_ENDINGS) or phrases.WROTE.search(lines[-1][-20:])):
        return found
    found_is_complete = False
    for count in range(1, min(3, len(lines)) + 1):
        candidate = lines[-count:]
        first = candidate[0].strip()
        if not first or sum(map(len, candidate)) > _MAX_LENGTH:
            break
        if found_is_complete and not _was_wrapped(first, candidate[1]):
            break
        joined = " ".join(" ".join(candidate).split()).strip("- ")
        verdict = _classify(joined)
        if verdict is _Verdict.NO:
            continue
        found = Attribution(count, certain=verdict is _Verdict.CERTAIN)
        found_is_complete = not _lacks_beginning(joined)
        if found.certain and found_is_complete:
            break
        above = lines[-count - 1] if count < len(lines) else ""
        if joined.startswith("<") and not _could_begin_attribution(above):
            break
    return found


def has_timestamp(text: str) -> bool:
    """Return whether the text holds a date with a time."""
    return any(timestamp["time"] for timestamp in _TIMESTAMP.finditer(" ".join(text[:_MAX_LENGTH].split())))


def _lacks_beginning(line: str) -> bool:
    """Return whether this looks like the tail of a wrapped attribution: it starts at the address or verb."""
    verb = phrases.WROTE.match(line)
    return line.startswith("<") or line.count(">") > line.count("<") or bool(verb and not verb["first"])


def _could_begin_attribution(line: str) -> bool:
    """Return whether this line may belong to the "<address> wrote:" below it.

    That is a complete attribution by itself, so the line must be a timestamp or a long name.
    """
    if timestamp := _TIMESTAMP.search(" ".join(line[:_MAX_LENGTH].split())):
        return bool(timestamp["time"]) and not _prose_words(timestamp.string[timestamp.end() :])
    return len(line) >= _MIN_WRAP_WIDTH - 15 and not _prose_words(line[:_MAX_LENGTH])


def _was_wrapped(upper: str, lower: str) -> bool:
    """Return whether the client wrapped one attribution over these two lines.

    The lower line is an attribution by itself, so the upper one must clearly be its beginning: a timestamp
    with no prose after it, on a line that is full or that opens with a word such as "On".
    """
    upper = " ".join(upper.split())
    timestamp = _TIMESTAMP.search(upper)
    if not timestamp or not timestamp["time"] or _prose_words(upper[timestamp.end() :]):
        return False
    fills_line = len(upper) + len(lower.split()[0]) >= _MIN_WRAP_WIDTH
    return bool(fills_line or phrases.DATE_OPENING.match(upper)) and not upper.endswith(("!", "?", "."))


def _words(text: str) -> list[str]:
    """Return the words without numbers. "O'Brien" and "ada.quill" are one word each."""
    return re.findall(r"[^\W\d]+(?:['’._-]\w+)*", text)


def _prose_words(text: str) -> list[str]:
    """Return the lower-case words that belong neither to a name nor to a client's wording."""
    return [word for word in _words(text) if word.islower() and word not in phrases.FILLERS]


def _classify(line: str) -> _Verdict:
    """Decide whether one unwrapped line is an attribution."""
    ends_with_address = bool(re.search(r"@[^<>]*>+\)? ?[:：]$", line))  # "... <ada@example.org>:"
    name_is_delimited = _name_is_delimited(line)
    # A quoted display name may hold any words, so replace it. Remove addresses, and mark the verb with "|".
    line = re.sub(r'"[^"]{0,100}"', "Name", line)
    line, address_count = _ADDRESS.subn(" ", line)
    line, verb_count = phrases.WROTE.subn(" | ", line, count=1)
    has_address, has_verb = address_count > 0, verb_count > 0
    timestamps = list(_TIMESTAMP.finditer(line))
    if len(timestamps) > 1 or address_count > 3:
        return _Verdict.NO
    if not timestamps:  # "Ada wrote:"
        return _Verdict.POSSIBLE if has_verb and _names_only(line, has_address) else _Verdict.NO

    timestamp = timestamps[0]
    before, after = line[: timestamp.start()], line[timestamp.end() :]
    certain = bool(timestamp["day"] and (timestamp["time"] or has_address))
    # The lead-in is the words just before the date, as in "Il giorno lun" or "Ada schrieb am Mo.,".
    name, _, lead_in = before.rpartition("|")
    lead_in_words = _words(lead_in)
    # Only one form has no verb: "2026-03-09 16:12 GMT+01:00 Ada <ada@example.org>:".
    if not has_verb and not (ends_with_address and timestamp["time"] and len(lead_in_words) <= 2):
        return _Verdict.NO
    max_lead_in_words = 4 if phrases.DATE_OPENING.match(lead_in.strip()) else 2
    if len(lead_in_words) > max_lead_in_words:
        # That is too long for a lead-in, so the first words must be a name.
        if not (has_address and certain):
            return _Verdict.NO
        name += " ".join(lead_in_words[:-2])

    words_after = _words(after)
    if name_is_delimited and len(words_after) <= 10 and not _has_pronoun(words_after[:1] + lead_in_words):
        return _Verdict.CERTAIN
    # What is left must read as a name: no pronoun, no end of a sentence, and hardly any prose.
    rest = f"{name} {after}"
    if _has_pronoun(_words(before) + words_after) or re.search(r"[!?]|\b[a-z]{3,}\. ", rest):
        return _Verdict.NO
    if not certain and not _names_only(f"{name} |" if name else after, has_address):
        return _Verdict.NO
    # The more evidence there is, the more lower-case words the name may have.
    max_prose_words = 2 if has_verb and certain else 0
    if has_address or not has_verb:
        max_prose_words += 1
    if len(_prose_words(rest)) > max_prose_words or line.rstrip().endswith("."):
        return _Verdict.NO
    return _Verdict.CERTAIN if certain else _Verdict.POSSIBLE


def _name_is_delimited(line: str) -> bool:
    """Return whether the name stands between a full timestamp and an address in brackets.

    Only a client writes that, so the name may then consist of any words.
    """
    timestamp, verb = _TIMESTAMP.search(line), phrases.WROTE.search(line)
    if not (timestamp and timestamp["time"] and verb and timestamp.end() <= verb.start()):
        return False
    # The name comes before the verb in English, and after it in German ("... schrieb Ada <...>:").
    name_follows_verb = not line[timestamp.end() : verb.start()].strip(", ")
    up_to_address = line if name_follows_verb else line[: verb.start()]
    return up_to_address.rstrip(" :)").endswith(">")


def _has_pronoun(words: list[str]) -> bool:
    """Return whether any of the words is a pronoun, which shows that the sender wrote them."""
    for index, word in enumerate(words):
        if word.lower() not in phrases.PRONOUNS:
            continue
        if index == 0 or word == "I":
            return True
        # After the first word, a capitalised one is part of a name ("My Shop"), and "je" is not French
        # but the Croatian auxiliary verb.
        if word.islower() and word != "je":
            return True
    return False


def _names_only(line: str, has_address: bool) -> bool:
    """Return whether the line could be just a name. Beside an address, it may have one lower-case word."""
    words = _words(line)
    if not words:
        return has_address
    opens_a_sentence = _has_pronoun(words) or words[0].lower() in phrases.ARTICLES
    # A full stop after a short word may be an abbreviation, such as "Dr.".
    ends_a_sentence = re.search(r"[!?]|\w{4}\. ", line)
    if opens_a_sentence or ends_a_sentence or len(words) > 8:
        return False
    return len(_prose_words(line)) <= (1 if has_address else 0)
