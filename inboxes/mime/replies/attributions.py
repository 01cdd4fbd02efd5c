"""Tells an attribution, such as a client's "On Monday, Ada wrote:", from a sentence that the sender wrote.

The method is to remove the date, the address and the verb. What is left of an attribution is a name. What
is left of a sentence is prose: lower-case words, pronouns and punctuation.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from inboxes.mime.replies import phrases

MAX_LINES = 4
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
    # The month as a word and a number, in Vietnamese: "Th 2, 9 thg 3, 2026", "9 tháng 3 năm 2026".
    r"|(?:Th \d, )?\d\d? (?:thg|tháng) \d\d?,? (?:năm )?\d{4}"
    # The month before the day: "March 9, 2026", or the Hungarian "2026. márc. 9.".
    rf"|\b{_WORD} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d{{4}}\. {_WORD} \d\d?\."
)
# "16:12", "16h12", "4:12:05 p.m." or "16.12 Uhr", perhaps with an offset from UTC.
_TIME = (
    rf"\d\d?[:.h]\d\d(?:[:.]\d\d)?(?: ?(?i:{phrases.HALF_DAY})\b\.?| Uhr)?(?: ?(?:GMT|UTC)?[+-]\d\d?:?\d*)?"
)
# A day, perhaps followed by up to three words ("at", "um") and a time. Or a time, perhaps followed by a day.
_TIMESTAMP = re.compile(
    rf"(?P<day>{_DAY})(?P<time>[,.]* (?:{_WORD} ){{0,3}}\(?{_TIME})?"
    rf"|{_TIME}(?P<later_day>,? (?:{_WORD} ){{0,2}}?(?:{_DAY}))?"
)
# An address in brackets, in which Outlook may nest a <mailto:...>, or a bare address.
_ADDRESS = re.compile(
    r"<[^<>@]{0,100}@[^<>]{1,200}(?:<[^<>]{1,200}> ?)?>|(?<!\S)[^\s@]{1,100}@[^\s,]*[^\s,:]"
)
_ENDINGS = (":", "：", "---")
# Gmail's old form, which has no verb and no colon: "2026/3/9 Ada <ada@example.org>".
_DATE_AND_SENDER = re.compile(r"\d{4}/\d\d?/\d\d?,? (?P<name>[^<>]{1,80}) <[^<>@]{1,100}@[^<>]{1,200}>")
# A capitalised "On" inside a line, where an attribution may begin.
_INNER_OPENING = re.compile(rf"[ .!?-](?=[A-ZÀ-ÞА-Я])(?i:{phrases.DATE_OPENING.pattern})")


class Attribution(NamedTuple):
    # How many lines it takes up. Zero means that there is no attribution.
    line_count: int = 0
    # True if it has a date, and also a time or an address. Hardly anyone types that by hand.
    certain: bool = False
    # What the sender wrote before it on its first line. Some clients put no line break between the two.
    own_words: str = ""


class _Verdict(Enum):
    """How sure we are that a line is an attribution."""

    NO = auto()
    POSSIBLE = auto()
    CERTAIN = auto()


def find_attribution(lines: Sequence[str]) -> Attribution:
    """Return the attribution with which these lines end.

    Clients wrap an attribution over several lines, so this tries the last one, the last two, and so on.
    """
    found = Attribution()
    if not lines:
        return found
    if old_form := _DATE_AND_SENDER.fullmatch(lines[-1]):
        return Attribution(1) if _names_only(old_form["name"], has_address=True) else found
    if not (lines[-1].endswith(_ENDINGS) or _ends_with_verb(lines[-1])):
        return found
    found_is_complete = False
    for count in range(1, min(MAX_LINES, len(lines)) + 1):
        candidate = lines[-count:]
        first = candidate[0].strip()
        if not first or sum(map(len, candidate)) > _MAX_LENGTH:
            break
        if count > 1 and first.endswith((":", "!", "?")) and not first.endswith("mailto:"):
            break
        if found_is_complete and not _was_wrapped(first, candidate[1]):
            if first.endswith(",") and first[0].islower():
                continue  # This may be the middle of the date, as "at 10:18," is.
            break
        if own_words := _words_before_attribution(candidate):
            return Attribution(count, certain=True, own_words=own_words)
        if count > 1 and not _may_be_first_line(first, candidate[1]):
            continue
        joined = _unwrap(candidate)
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


def _ends_with_verb(line: str) -> bool:
    ending = line[-20:]
    verb = phrases.WROTE.search(ending)
    return bool(verb and not ending[verb.end() :].strip(" -"))


def _may_be_first_line(upper: str, lower: str) -> bool:
    """Return whether a client may have broken an attribution after `upper`. A short line is the sender's."""
    if lower[0].isupper() and phrases.DATE_OPENING.match(lower) and has_timestamp(lower) and "@" not in upper:
        return False  # The line below is itself a beginning.
    if "<" in upper or len(upper) + len(lower.split()[0]) >= _MIN_WRAP_WIDTH - 15:
        return True
    return bool(phrases.DATE_OPENING.match(upper) and re.search(r"\d", upper)) or has_timestamp(upper)


def _unwrap(lines: Sequence[str]) -> str:
    return " ".join(" ".join(lines).split()).strip("- ")


def _words_before_attribution(lines: Sequence[str]) -> str:
    """Return the "Yes." of "Yes. On 9 March 2026 at 16:12, Ada <ada@example.org> wrote:", if there is any."""
    first = lines[0]
    for opening in list(_INNER_OPENING.finditer(first))[-2:]:
        own_words = first[: opening.start() + 1].rstrip("- ")
        rest = _unwrap([first[opening.start() + 1 :], *lines[1:]])
        if own_words and _classify(rest) is _Verdict.CERTAIN:
            return own_words
    return ""


def _is_full(timestamp: re.Match[str]) -> bool:
    """Return whether the timestamp has both a day and a time."""
    return bool(timestamp["time"] or timestamp["later_day"])


def has_timestamp(text: str) -> bool:
    """Return whether the text holds a date with a time."""
    return any(_is_full(timestamp) for timestamp in _TIMESTAMP.finditer(" ".join(text[:_MAX_LENGTH].split())))


def _lacks_beginning(line: str) -> bool:
    """Return whether this looks like the tail of a wrapped attribution: it starts at the address or verb."""
    verb = phrases.WROTE.match(line)
    return line.startswith("<") or line.count(">") > line.count("<") or bool(verb and not verb["first"])


def _could_begin_attribution(line: str) -> bool:
    """Return whether this line may belong to the "<address> wrote:" below it.

    That is a complete attribution by itself, so the line must be a timestamp or a long name.
    """
    if timestamp := _TIMESTAMP.search(" ".join(line[:_MAX_LENGTH].split())):
        return _is_full(timestamp) and not _prose_words(timestamp.string[timestamp.end() :])
    # Some clients leave out the year and the time: "On Mon, Mar 9, Ada Quill".
    has_date = phrases.DATE_OPENING.match(line) and re.search(r"\d, \w[^.!?]*$", line[:_MAX_LENGTH])
    return bool(has_date or len(line) >= _MIN_WRAP_WIDTH - 15) and not _prose_words(line[:_MAX_LENGTH])


def _was_wrapped(upper: str, lower: str) -> bool:
    """Return whether the client wrapped one attribution over these two lines.

    The lower line is an attribution by itself, so the upper one must clearly be its beginning: a timestamp
    with no prose after it, on a line that is full or that opens with a word such as "On".
    """
    if upper.endswith(",") and lower.endswith(","):
        upper = f"{upper} {lower}"
    upper = " ".join(upper.split())
    timestamp = _TIMESTAMP.search(upper)
    if not timestamp or not _is_full(timestamp) or _prose_words(upper[timestamp.end() :]):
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
    whole_line = line
    before_address = line.partition("@")[0].rpartition(" ")[0]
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
    if _has_pronoun(_words(timestamp["time"] or "")):
        return _Verdict.NO  # The words between the day and the time are a sentence: "we close at".
    before, after = line[: timestamp.start()], line[timestamp.end() :]
    certain = _is_full(timestamp) or bool(timestamp["day"] and has_address)
    # The lead-in is the words just before the date, as in "Il giorno lun" or "Ada schrieb am Mo.,".
    name, _, lead_in = before.rpartition("|")
    lead_in_words = _words(lead_in)
    # Only one form has no verb: "2026-03-09 16:12 GMT+01:00 Ada <ada@example.org>:".
    if not has_verb and not (ends_with_address and _is_full(timestamp) and len(lead_in_words) <= 2):
        return _Verdict.NO
    max_lead_in_words = 4 if phrases.DATE_OPENING.match(lead_in.strip()) else 2
    if len(lead_in_words) > max_lead_in_words:
        # That is too long for a lead-in, so the first words must be a name, with its address.
        if not (has_address and certain) or (not name and _TIMESTAMP.search(before_address)):
            return _Verdict.NO
        name += " ".join(lead_in_words[:-2])

    words_after = _words(after)
    # After a date, a single word in lower case is a user name: "On Monday, 9 March 2026, ada wrote:".
    is_user_name = bool(timestamp["day"] and has_verb and not name) and _is_one_name(after)
    # The more evidence there is, the more lower-case words the name may have.
    max_prose_words = 2 if has_verb and certain else 0
    if has_address or is_user_name or not has_verb:
        max_prose_words += 1
    # What is left must read as a name: no pronoun, no end of a sentence, and hardly any prose.
    rest = f"{name} {after}"
    is_sentence = (
        _has_pronoun(_words(before) + words_after)
        or re.search(r"[!?]|\b[a-z]{3,}\. ", rest)
        or line.rstrip().endswith(".")
        or len(_prose_words(rest)) > max_prose_words
        # "On 3 March 2026 at 10:30 the bank wrote:"
        or (not has_address and words_after and words_after[0] in phrases.ARTICLES)
    )
    if is_sentence:
        may_be_name = len(words_after) <= 10 and not _has_pronoun(words_after[:1] + lead_in_words)
        return _Verdict.CERTAIN if may_be_name and _name_is_delimited(whole_line) else _Verdict.NO
    if certain:
        return _Verdict.CERTAIN
    is_name = is_user_name or _names_only(f"{name} |" if name else after, has_address)
    return _Verdict.POSSIBLE if is_name else _Verdict.NO


def _is_one_name(text: str) -> bool:
    """Return whether the text after a date is one word, set off by a comma or by a word such as "user"."""
    words = _words(text)
    names = [word for word in words if word not in phrases.FILLERS]
    return len(names) == 1 and (text.startswith(",") or len(words) > 1)


def _name_is_delimited(line: str) -> bool:
    """Return whether the name stands between a full timestamp and an address in brackets.

    Only a client writes that, so the name may then consist of any words.
    """
    timestamp, verb = _TIMESTAMP.search(line), phrases.WROTE.search(line)
    if timestamp and not verb:  # Gmail's "2026-03-09 16:12 GMT+01:00 Ada <ada@example.org>:".
        return timestamp.start() == 0 and "GMT" in timestamp[0] and line.endswith(">:")
    if not (timestamp and _is_full(timestamp) and verb and timestamp.end() <= verb.start()):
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
