"""Finds a header block: the From, Sent, To and Subject lines that Outlook and others put above history."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from inboxes.mime.replies import attributions, phrases

# A label of up to 20 characters and its colon. Bold labels arrive in plain text as "*From:*".
_LABEL = re.compile(r"\*{0,2}([^\s:：*][^:：*]{0,19}?)\s?\*{0,2}[:：]\*{0,2}\s*")
_MAX_LINES = 24


class HeaderBlock(NamedTuple):
    # The index of the first line after the block.
    end: int
    # The value of each kind of field: "from", "date", "to", "subject" or "other".
    values: dict[str, str]

    def is_about(self, subject: str) -> bool:
        """Return whether the block's Subject is this subject, ignoring prefixes such as "Re:"."""
        mail_topic = _topic(subject)
        block_topic = _topic(self.values.get("subject", ""))
        if not block_topic:
            return False
        # A long Subject may have been wrapped, in which case the block has only its first line.
        return block_topic == mail_topic or (len(block_topic) > 30 and mail_topic.startswith(block_topic))

    def is_unrelated_to(self, subject: str) -> bool:
        """Return whether the block has a Subject, and neither it nor this subject contains the other."""
        mail_topic = _topic(subject)
        block_topic = _topic(self.values.get("subject", ""))
        return block_topic not in mail_topic and mail_topic not in block_topic

    @property
    def describes_a_mail(self) -> bool:
        """Whether these are a mail's headers. A travel booking also has a From, a To and a Date."""
        if "from" not in self.values or "date" not in self.values:
            return False
        has_address = "@" in self.values["from"]
        has_timestamp = attributions.has_timestamp(self.values["date"])
        if "subject" in self.values:
            return has_address or has_timestamp
        return has_address and has_timestamp and "to" in self.values


def _topic(subject: str) -> str:
    return phrases.SUBJECT_PREFIXES.sub("", " ".join(subject[:300].split())).casefold()


def _field(line: str) -> tuple[str, str]:
    """Return the kind of field on this line and its value. The kind is empty if the label is unknown."""
    line = line[:400].strip()
    label = _LABEL.match(line)
    if not label:
        return "", ""
    return phrases.LABELS.get(" ".join(label[1].lower().split()), ""), line[label.end() :]


def find_block(lines: Sequence[str], start: int) -> HeaderBlock | None:
    """Return the header block that begins at this line. It needs a From and at least one more field."""
    if _field(lines[start])[0] in ("", "other"):
        return None
    values: dict[str, str] = {}
    end = start
    last_kind = ""
    for index in range(start, min(start + _MAX_LINES, len(lines))):
        line = lines[index]
        kind, value = _field(line)
        after_blank_line = index > end
        if kind in values and kind != "other":
            # A repeated field belongs to another block. If it first came above From, as when the sender
            # ends on "To: Ada", then it was the sender's line, and the block begins further down.
            kinds = list(values)
            if "from" in kinds and kinds.index(kind) < kinds.index("from"):
                return None
            break
        if not kind and not after_blank_line and "subject" not in values and _is_unknown_field(lines, index):
            kind = "other"
        if kind:
            # A single field above a blank line, such as "Date: Friday", is the sender's own text. The
            # exception is a client that puts a blank line after every field.
            follows_single_field = end == start + 1 and after_blank_line and last_kind != "from"
            if follows_single_field and not _blank_line_follows(lines, index):
                break
            values[kind] = value
            last_kind = kind
            end = index + 1
        elif line.strip():
            # A line with no label continues the field above, if it has an address or that field is empty.
            continues_field = "@" in line or not values[last_kind]
            if after_blank_line or last_kind == "subject" or not continues_field:
                break
            values[last_kind] += f" {line[:400]}"
            end = index + 1
        elif "subject" in values and len(values) > 2:
            break  # A blank line ends a complete block.
    if "from" in values and len(values) > 1:
        return HeaderBlock(end, values)
    return None


def _is_unknown_field(lines: Sequence[str], index: int) -> bool:
    """Return whether the line has a label that we don't know, and a known field follows it."""
    has_label = _LABEL.match(lines[index][:400].strip()) and "@" not in lines[index]
    return bool(has_label and index + 1 < len(lines) and _field(lines[index + 1])[0])


def _blank_line_follows(lines: Sequence[str], index: int) -> bool:
    return index + 1 < len(lines) and not lines[index + 1].strip()
