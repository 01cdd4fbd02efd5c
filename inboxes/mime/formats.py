"""The text of a part that is shown, whatever its format."""

import re

from inboxes.mime.html import text as html
from inboxes.mime.parts import Part

_MAX_CHARACTERS = 2_000_000
_EVENT_LABELS = {
    "SUMMARY": "Event", "DTSTART": "Start", "DTEND": "End", "LOCATION": "Where", "ORGANIZER": "Organiser",
    "STATUS": "Status", "DESCRIPTION": "Details",
}  # fmt: skip


def text_of(part: Part) -> str:
    if part.type == "text/html":
        return html.to_text(part.text)
    if len(part.text) > _MAX_CHARACTERS:
        return part.text
    if part.type == "text/calendar":
        return _event(part.text)
    if part.type in ("text/enriched", "text/richtext"):
        return _unenriched(part.text)
    if part.parameters.get("format", "").lower() == "flowed":
        return _unflow(part.text, delete_space=part.parameters.get("delsp", "").lower() == "yes")
    return part.text


def _unflow(text: str, *, delete_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces, open_depth = [], None
    for line in text.split("\n"):
        content = line.lstrip(">")
        depth, content = len(line) - len(content), content.removeprefix(" ")
        if depth != open_depth or content in ("-- ", ""):
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        soft = content.endswith(" ") and content != "-- "
        pieces.append(content[:-1] if soft and delete_space else content)
        open_depth = depth if soft else None
    return "".join(pieces)[1:]


def _unenriched(text: str) -> str:
    """RFC 1896: commands are in angle brackets, and one line break of each run is only a fold."""
    text = re.sub(r"\n(\n*)", lambda run: run[1] or " ", text)
    return re.sub(r"(?i)<(<)|<param>[^<]*+</param>|</?[a-z0-9-]{1,60}>", r"\1", text)


def _event(calendar: str) -> str:
    """What a mail client shows of an invitation that comes with no text."""
    event = re.sub(r"\n[ \t]", "", calendar).partition("BEGIN:VEVENT")[2]
    event = event.partition("END:VEVENT")[0].partition("BEGIN:VALARM")[0]
    lines = []
    for name, label in _EVENT_LABELS.items():
        if found := re.search(rf'\n{name}(;(?:[^":\n]++|"[^"\n]*+")*+)?:(.+)', event):
            value = re.sub(r"\\(.)", lambda code: "\n" if code[1] in "nN" else code[1], found[2])
            value = re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)\d\d", r"\1-\2-\3 \4:\5", value)
            zone = re.search(r'TZID="?([^";]+)', found[1] or "")
            lines.append(f"{label}: {value.removeprefix('mailto:')}" + (f" ({zone[1]})" if zone else ""))
    return "\n".join(lines)
