"""Finds the block of headers that Outlook and others write above the mail they answer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from inboxes.mime.replies import attributions, phrases

_LABEL = re.compile(r"\*{0,2}([^\s:：*][^:：*]{0,19}?)\s?\*{0,2}[:：]\*{0,2}\s*")
_MOST_LINES = 24


class Block(NamedTuple):
    # The index of the line after it.
    end: int
    # By kind: from, date, to, subject.
    values: dict[str, str]

    def is_about(self, subject: str) -> bool:
        """Its Subject may be wrapped, and either may have prefixes."""
        ours, its = _topic(subject), _topic(self.values.get("subject", ""))
        return bool(its) and (its == ours or (len(its) > 30 and ours.startswith(its)))

    @property
    def is_of_a_mail(self) -> bool:
        """A journey also has a From, a To and a Date."""
        values = self.values
        if "from" not in values or "date" not in values:
            return False
        addressed, stamped = "@" in values["from"], attributions.has_stamp(values["date"])
        return (addressed or stamped) if "subject" in values else (addressed and stamped and "to" in values)


def _topic(subject: str) -> str:
    return phrases.SUBJECT_PREFIXES.sub("", " ".join(subject[:300].split())).casefold()


def _field(line: str) -> tuple[str, str]:
    label = _LABEL.match(line := line[:400].strip())
    kind = phrases.LABELS.get(" ".join(label[1].lower().split()), "") if label else ""
    return kind, line[label.end() :] if label else ""


def at(lines: Sequence[str], start: int) -> Block | None:
    if _field(lines[start])[0] in ("", "other"):
        return None
    values: dict[str, str] = {}
    end, last = start, ""
    for index in range(start, min(start + _MOST_LINES, len(lines))):
        kind, value = _field(lines[index])
        if kind in values and kind != "other":
            break
        if kind:
            # A blank line parts the sender's own fields from a block. Some clients put one after each.
            if end == start + 1 and index > end and last != "from" and not _spaced(lines, index):
                break
            values[kind], end, last = value, index + 1, kind
        elif lines[index].strip():
            if index > end or last == "subject" or not ("@" in lines[index] or not values[last]):
                break
            values[last], end = f"{values[last]} {lines[index][:400]}", index + 1  # A wrapped value.
        elif "subject" in values and len(values) > 2:
            break
    return Block(end, values) if "from" in values and len(values) > 1 else None


def _spaced(lines: Sequence[str], index: int) -> bool:
    return index + 1 < len(lines) and not lines[index + 1].strip()
