"""Converts a body part to plain text from flowed or enriched text."""

import re

from inboxes.mime.parts import Part

_MAX_CHARACTERS = 2_000_000


def text_of(part: Part) -> str:
    """Return the part as plain text. A very long part is not converted."""
    if len(part.text) > _MAX_CHARACTERS:
        return part.text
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
