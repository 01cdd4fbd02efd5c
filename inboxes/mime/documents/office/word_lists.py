"""Numbers the list items of a Word document. The file does not store the numbers, yet text refers to them."""

import re

from inboxes.mime.documents.office.markup import Element
from inboxes.mime.documents.office.word_styles import W, first, value

_ROMAN_DIGITS = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip


class Lists:
    """Counts the items of all lists. Call `marker` for each paragraph, in document order."""

    def __init__(self, numbering: Element | None) -> None:
        children = [] if numbering is None else list(numbering)
        # A paragraph names a list, and the list names a definition. Lists with one definition count together.
        self._lists = {child.get(f"{W}numId"): child for child in children if child.tag == f"{W}num"}
        self._definitions = {
            child.get(f"{W}abstractNumId"): child for child in children if child.tag == f"{W}abstractNum"
        }
        # The last number at each level, for each definition.
        self._counters: dict[str, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    def marker(self, paragraph_and_styles: list[Element]) -> str:
        """Return the bullet or number that goes before a paragraph, or "" if it is not in a list."""
        list_id = value(first(paragraph_and_styles, f"{W}pPr/{W}numPr/{W}numId"), ".")
        if list_id not in self._lists:
            return ""
        depth = int(value(first(paragraph_and_styles, f"{W}pPr/{W}numPr/{W}ilvl"), ".", "0"))
        level = self._level(list_id, depth)
        if level is None:
            return ""
        counters = self._count(list_id, depth)
        if value(level, f"{W}numFmt") == "bullet":
            return "- "

        def number(placeholder: re.Match[str]) -> str:
            its_depth = int(placeholder[1]) - 1
            its_level = self._level(list_id, its_depth)
            count = counters.get(its_depth, int(value(its_level, f"{W}start", "1")))
            return _format(count, value(its_level, f"{W}numFmt"))

        # The level's text is a pattern such as "%1.%2)".
        label = re.sub(r"%([1-9])", number, value(level, f"{W}lvlText"))
        return f"{label} " if label else ""

    def _level(self, list_id: str, depth: int) -> Element | None:
        path = f"{W}lvl[@{W}ilvl='{depth}']"
        override = self._lists[list_id].find(f"{W}lvlOverride/{path}")
        definition = self._definitions.get(value(self._lists[list_id], f"{W}abstractNumId"))
        return override if override is not None or definition is None else definition.find(path)

    def _count(self, list_id: str, depth: int) -> dict[int, int]:
        """Count one item, restart the levels below it, and return the current number at each level."""
        counters = self._counters.setdefault(value(self._lists[list_id], f"{W}abstractNumId"), {})
        restart = value(self._lists[list_id], f"{W}lvlOverride[@{W}ilvl='{depth}']/{W}startOverride")
        if restart and (list_id, depth) not in self._started:
            counters[depth] = int(restart)
        elif depth in counters:
            counters[depth] += 1
        else:
            counters[depth] = int(value(self._level(list_id, depth), f"{W}start", "1"))
        self._started.add((list_id, depth))
        for deeper in [other for other in counters if other > depth]:
            del counters[deeper]
        return counters


def _format(number: int, number_format: str) -> str:
    if not 0 < number < 4000:
        return str(number)
    if number_format.endswith("Letter"):
        repeats, letter = divmod(number - 1, 26)  # After z comes aa, and then bb.
        text = chr(ord("a") + letter) * (repeats + 1)
    elif number_format.endswith("Roman"):
        text = ""
        for digit, worth in _ROMAN_DIGITS.items():
            repeats, number = divmod(number, worth)
            text += digit * repeats
    else:
        text = str(number)
    return text.upper() if number_format.startswith("upper") else text
