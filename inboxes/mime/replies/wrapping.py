"""Finds the lines of a quote that lost their ">" when a client or a server wrapped them.

Such a line looks just like a short answer between two quoted lines. So it counts as quoted only if it
carries on the sentence of a full line above it, and if the same goes for every other gap in the quote.
"""

import re
from collections.abc import Sequence

# No program wraps at fewer characters than this.
_MIN_WIDTH = 70
# A line that stops in mid-sentence: at a comma, after a short word such as "the", or inside a link.
_STOPS_MIDWAY = re.compile(r"(?:,| [a-zа-я]{1,3}|\(https?://[^\s)]*)$")


def end_of_wrapped_quote(lines: Sequence[str], end: int) -> int:
    """Return where a quote really ends, given the index after its first run of ">" lines."""
    real_end, gaps, is_clear = end, 0, False
    for index in range(end, len(lines)):
        line, above = lines[index], lines[index - 1]
        below = lines[index + 1] if index + 1 < len(lines) else ""
        if line.startswith(">"):
            real_end = index + 1
        elif line and above.startswith(">") and _continues(above, line, below):
            gaps += 1
            is_clear = is_clear or bool(_STOPS_MIDWAY.search(above[-200:])) or _begins_in_lower_case(below)
            real_end = index + 1
        elif line:
            if any(later.startswith(">") for later in lines[index:]):
                return end  # The sender does write between quoted lines.
            break
    return real_end if is_clear or gaps > 1 else end


def _continues(above: str, line: str, below: str) -> bool:
    """Return whether the line reads as the rest of the quoted line above it."""
    if re.search(r"\(https?://[^\s)]*$", above[-200:]):
        return " " not in line and line.endswith(")")
    if len(above) + 1 + len(line.split()[0]) <= _MIN_WIDTH or not (above[-1].isalnum() or above[-1] == ","):
        return False
    stops_midway = bool(_STOPS_MIDWAY.search(above[-200:]))
    if not line[0].islower():  # A name or a number may begin the line, but so may an answer.
        return stops_midway and _begins_in_lower_case(below)
    ends_sentence = line.endswith((".", "?", "!", ":", '"', ")"))
    if not below.startswith(">"):
        return stops_midway and ends_sentence
    return ends_sentence or _begins_in_lower_case(below)


def _begins_in_lower_case(line: str) -> bool:
    return line.startswith(">") and line.lstrip("> ")[:1].islower()
