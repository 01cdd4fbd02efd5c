"""Tells a client's "On Monday, Ada wrote:" from a sentence of the sender's own.

Take away the date, the address and the verb. What is left of an attribution is a name, and what is
left of a sentence is prose.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from inboxes.mime.replies import phrases

_LONGEST = 400
# No client wraps a shorter line.
_NARROWEST = 55
_WORD = r"[^\W\d][^\s\d]{0,14}"
_DAY = (
    r"\d{1,4}[./-] ?\d{1,2}[./-] ?\d{2,4}|\d{4}/\d\d?/\d|\d{4}年\d\d?月\d\d?日\S{0,3}"
    rf"|\d\d?(?:st|nd|rd|th|er|\.)?[ -](?:de )?{_WORD}[ -](?:del? )?(?:\d{{4}}|\d\d(?![\d:]))"
    rf"|{_WORD} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d{{4}}\. {_WORD} \d\d?\."
)
_TIME = r"\d\d?[:.h]\d\d(?:[:.]\d\d)?(?: ?[AaPp]\.? ?[Mm]\b\.?| Uhr)?(?: ?(?:GMT|UTC)?[+-]\d\d?:?\d*)?"
_STAMP = re.compile(rf"(?P<day>{_DAY})(?P<time>[,.]* (?:{_WORD} ){{0,3}}\(?{_TIME})?|{_TIME}")
_ADDRESS = re.compile(
    r"<[^<>@]{0,100}@[^<>]{1,200}(?:<[^<>]{1,200}> ?)?>|(?<!\S)[^\s@]{1,100}@[^\s,]*[^\s,:]"
)
_ENDS = (":", "：", "---")


class Attribution(NamedTuple):
    lines: int = 0
    # It has a date, and a time or an address. Hardly anyone types that.
    certain: bool = False


def ending(lines: Sequence[str]) -> Attribution:
    """The attribution with which these lines end. Gmail wraps it over up to three."""
    found, whole_below = Attribution(), False
    if not lines or not (lines[-1].endswith(_ENDS) or phrases.WROTE.search(lines[-1][-20:])):
        return found
    for length in range(1, min(3, len(lines)) + 1):
        first = lines[-length].strip()
        if not first or sum(map(len, lines[-length:])) > _LONGEST:
            break
        whole = " ".join(" ".join(lines[-length:]).split()).strip("- ")
        if whole_below and not _wrapped(first, lines[1 - length]):
            break
        if (certain := _certainty(whole)) is None:
            continue
        found, whole_below = Attribution(length, certain), not _torn(whole)
        above = lines[-length - 1] if length < len(lines) else ""
        if (certain and whole_below) or (whole.startswith("<") and not _could_open(above)):
            break
    return found


def has_stamp(text: str) -> bool:
    """Whether it holds a date with a time."""
    return any(stamp["time"] for stamp in _STAMP.finditer(" ".join(text[:_LONGEST].split())))


def _torn(line: str) -> bool:
    """Its beginning must be on the line above."""
    verb = phrases.WROTE.match(line)
    return line.startswith("<") or line.count(">") > line.count("<") or bool(verb and not verb["first"])


def _could_open(line: str) -> bool:
    """An address alone is a whole attribution too, so what stands above it must be a date or a long name."""
    if stamp := _STAMP.search(" ".join(line[:_LONGEST].split())):
        return bool(stamp["time"]) and not _prose(stamp.string[stamp.end() :])
    return len(line) >= _NARROWEST - 15 and not _prose(line[:_LONGEST])


def _wrapped(upper: str, lower: str) -> bool:
    """The lower line would do alone, so the upper one must be plainly its beginning."""
    upper = " ".join(upper.split())
    stamp = _STAMP.search(upper)
    if not stamp or not stamp["time"] or _prose(upper[stamp.end() :]):
        return False
    full = len(upper) + len(lower.split()[0]) >= _NARROWEST
    return bool(full or phrases.OPENING.match(upper)) and not upper.endswith(("!", "?", "."))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+(?:['’._-]\w+)*", text)


def _prose(text: str) -> list[str]:
    return [word for word in _words(text) if word.islower() and word not in phrases.FILLERS]


def _certainty(line: str) -> bool | None:
    """None if it is no attribution."""
    bracketed = bool(re.search(r"@[^<>]*>+\)? ?[:：]$", line))
    framed = _is_framed(line)
    line, addresses = _ADDRESS.subn(" ", re.sub(r'"[^"]{0,100}"', "Name", line))
    line, verbs = phrases.WROTE.subn(" | ", line, count=1)
    stamps = list(_STAMP.finditer(line))
    if len(stamps) > 1 or addresses > 3:
        return None
    if not stamps:
        return False if verbs and _names_only(line, bool(addresses)) else None
    stamp = stamps[0]
    before, after = line[: stamp.start()], line[stamp.end() :]
    certain = bool(stamp["day"] and (stamp["time"] or addresses))
    # The words that lead up to the date, as in "Il giorno lun" or "schrieb am Mo.,".
    name, _, lead = before.rpartition("|")
    leading = _words(lead)
    if not verbs and not (bracketed and stamp["time"] and len(leading) <= 2):
        return None
    if len(leading) > 4 or (len(leading) > 2 and not phrases.OPENING.match(lead.strip())):
        if not (addresses and certain):
            return None
        name += " ".join(leading[:-2])
    rest = f"{name} {after}"
    if framed and len(_words(after)) <= 10 and not _personal(_words(after)[:1] + leading):
        return True
    if _personal([*_words(before), *_words(after)]) or re.search(r"[!?]|\b[a-z]{3,}\. ", rest):
        return None
    allowed = 2 * certain + bool(addresses and verbs) if verbs else 1
    if not certain and not _names_only(f"{name} |" if name else after, bool(addresses)):
        return None
    return certain if len(_prose(rest)) <= allowed and line.rstrip()[-1:] != "." else None


def _is_framed(line: str) -> bool:
    """Between a full date and an address in brackets, a name may be any words."""
    stamp, verb = _STAMP.search(line), phrases.WROTE.search(line)
    if not (stamp and stamp["time"] and verb and stamp.end() <= verb.start()):
        return False
    name_follows = not line[stamp.end() : verb.start()].strip(", ")
    return (line if name_follows else line[: verb.start()]).rstrip(" :)").endswith(">")


def _personal(words: list[str]) -> bool:
    """Further on, a capital makes it part of a name, as in "My Shop"."""
    return any(
        word.lower() in phrases.PRONOUNS and (index == 0 or word.islower() or word == "I")
        for index, word in enumerate(words)
        if word != "je" or index == 0  # An auxiliary in Croatian.
    )


def _names_only(line: str, has_address: bool) -> bool:
    words = _words(line)
    if not words:
        return has_address
    opens_a_sentence = _personal(words) or words[0].lower() in phrases.ARTICLES
    punctuated = re.search(r"[!?]|\w{4}\. ", line)
    return not (opens_a_sentence or punctuated) and len(_prose(line)) <= has_address and len(words) <= 8
