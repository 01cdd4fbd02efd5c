"""Converts a body part to plain text from HTML, flowed text, enriched text or a calendar invitation."""

import re

from inboxes.mime import html
from inboxes.mime.parts import Part

_MAX_CHARACTERS = 2_000_000
_EVENT_LABELS = {
    "SUMMARY": "Event", "DTSTART": "Start", "DTEND": "End", "LOCATION": "Where", "ORGANIZER": "Organiser",
    "STATUS": "Status", "DESCRIPTION": "Details",
}  # fmt: skip


def text_of(part: Part) -> str:
    """Return the part as plain text. Except for HTML, a very long part is not converted."""
    if part.type == "text/html":
        return html.to_text(part.text)
    if len(part.text) > _MAX_CHARACTERS:
        return part.text
    if part.type == "text/calendar":
        return _event_summary(part.text)
    if part.type in ("text/enriched", "text/richtext"):
        return _enriched_to_text(part.text)
    if part.parameters.get("format", "").lower() == "flowed":
        return _unflow(part.text, delete_space=part.parameters.get("delsp", "").lower() == "yes")
    return part.text


def _unflow(text: str, *, delete_space: bool) -> str:
    """Join the wrapped lines of format=flowed text (RFC 3676).

    A line that ends in a space continues on the next line, if that has the same quote depth. The
    signature separator "-- " is an exception. With `delete_space` (DelSp=yes), the space is removed.
    """
    pieces = []
    continued_depth = None  # The quote depth of the line above, if that line continues.
    for line in text.split("\n"):
        content = line.lstrip(">")
        depth = len(line) - len(content)
        content = content.removeprefix(" ")  # The RFC calls this space "stuffing".
        if depth != continued_depth or content in ("-- ", ""):
            pieces.append("\n" + ">" * depth + " " if depth else "\n")
        continues = content.endswith(" ") and content != "-- "
        pieces.append(content[:-1] if continues and delete_space else content)
        continued_depth = depth if continues else None
    return "".join(pieces).removeprefix("\n")


def _enriched_to_text(text: str) -> str:
    """Remove the formatting from text/enriched (RFC 1896)."""
    # A single line break means a space. A longer run means one line break fewer than it has.
    text = re.sub(r"\n(\n*)", lambda run: run[1] or " ", text)
    # "<<" is a literal "<". Commands such as <bold> are dropped, and so are their parameters.
    return re.sub(r"(?i)<(<)|<param>[^<]*+</param>|</?[a-z0-9-]{1,60}>", r"\1", text)


def _event_summary(calendar: str) -> str:
    """Describe the first event of an iCalendar file (RFC 5545), for an invitation that has no text."""
    # Unfold wrapped lines, and keep the event up to its alarm, which has a description of its own.
    event = re.sub(r"\n[ \t]", "", calendar).partition("BEGIN:VEVENT")[2]
    event = event.partition("END:VEVENT")[0].partition("BEGIN:VALARM")[0]
    lines = []
    for name, label in _EVENT_LABELS.items():
        # A property is NAME;PARAMETERS:VALUE, and a quoted parameter may contain a colon.
        if found := re.search(rf'\n{name}(;(?:[^":\n]++|"[^"\n]*+")*+)?:(.+)', event):
            # Undo backslash escapes, then write 20260312T100000 as 2026-03-12 10:00.
            value = re.sub(r"\\(.)", lambda code: "\n" if code[1] in "nN" else code[1], found[2])
            value = re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)\d\d", r"\1-\2-\3 \4:\5", value)
            zone = re.search(r'TZID="?([^";]+)', found[1] or "")
            lines.append(f"{label}: {value.removeprefix('mailto:')}" + (f" ({zone[1]})" if zone else ""))
    return "\n".join(lines)
