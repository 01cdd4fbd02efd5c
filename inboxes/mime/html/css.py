"""A mail's style sheets, and which of their declarations hold for an element on a desktop screen.

Only what can hide text is read. Selectors are followed for tags, classes, ids, children and descendants.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_SCREEN_WIDTH = 1024
_MAX_CHARACTERS = 500_000
_MAX_COMPARISONS = 1_000_000
_SHEET = re.compile(
    r"<!--(?:-?>|.*?(?:-->|\Z))|<style\b([^>]*+)>?(.*?)(?:</style|\Z)", re.DOTALL | re.IGNORECASE
)
_DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|color|background(?:-color|-image)?|font(?:-size)?|position|left|top"
    r"|right|overflow(?:-[xy])?|(?:max-)?(?:height|width)|text-indent|margin-(?:left|top)|clip(?:-path)?"
    r"|transform)\s*:([^;!]*)(!\s*important)?"
)
_DISPLAY = re.compile(
    r"none|block|inline|table|flex|grid|list-item|contents|flow|inherit|initial|unset|revert"
)
_COMPOUND = re.compile(r"(?:\*|[a-z][a-z0-9]*+)?(?:[.#][\w-]++)*+")
_NOT_AT_REST = re.compile(r":(?:hover|active|focus|visited|checked|target|:|before|after|first-l)")


class TooCostly(Exception):
    pass


class Declared(NamedTuple):
    usual: dict[str, str]
    important: dict[str, str]


class Matches(NamedTuple):
    """The steps of selectors that an element has met, and those that it or an ancestor has."""

    own: frozenset[int] = frozenset()
    inherited: frozenset[int] = frozenset()


class _Step(NamedTuple):
    """`td.note` in `table > td.note a`."""

    names: frozenset[str]
    after: int | None
    child: bool


def declarations(css: str) -> Declared:
    found = Declared({}, {})
    for name, value, important in _DECLARATION.findall(_plain(css.lower())):
        value = value.strip()[:200]
        if value and (name != "display" or _DISPLAY.match(value)):
            # A shorthand competes with the property that it sets.
            if name == "font":
                size = re.search(
                    r"(?<![\w./-])(?:[\d.]+[a-z%]+|0(?![\d.])|(?:x+-)?(?:small|large)|medium)", value
                )
                name, value = "font-size", size[0] if size else "inherit"
            (found.important if important else found.usual)[name.removesuffix("-color")] = value
    return found


def _plain(css: str) -> str:
    """Without comments and escaped letters."""
    if "/*" in css:
        css = re.sub(r"/\*.*?(?:\*/|\Z)", "", css, flags=re.DOTALL)
    if "\\" in css:
        css = re.sub(r"\\0{0,4}([4-7][0-9a-f]) ?", lambda code: chr(int(code[1], 16)).lower(), css)
    return css


def _holds(queries: str) -> bool:
    def met(condition: str) -> bool:
        if width := re.fullmatch(r"(min|max)(?:-device)?-width:([\d]{1,6})[\d.]*(r?em|px)?", condition):
            pixels = int(width[2]) * (16 if width[3] in ("em", "rem") else 1)
            return pixels <= _SCREEN_WIDTH if width[1] == "min" else pixels >= _SCREEN_WIDTH
        return condition in ("", "all", "screen", "only", "and", "prefers-color-scheme:light")

    return any(
        all(map(met, re.split(r"[\s()]+", re.sub(r"\s*+:\s*", ":", query))))
        for query in queries[:500].replace("not print", "screen").split(",")
    )


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    """The selectors and the body of each rule in force."""
    # For each open brace: its selectors, "" for a condition that holds, or None for what is skipped.
    stack: list[str | None] = [""]
    sheet = re.sub(r"""<!--|-->|url\([^)]{0,2000}+\)|"[^"\n{}]{0,200}+[{}][^"\n]{0,3}+\"""", _defused, sheet)
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", sheet):
        if brace == "{":
            head = text.rpartition(";")[2].strip()  # After @import or @charset.
            holds = (
                _holds(head[6:]) if head.startswith("@media") else head.startswith(("@supports (", "@layer"))
            )
            stack.append(None if stack[-1] != "" else "" if holds else None if head[:1] in "@" else head)
        elif len(stack) > 1 and (selectors := stack.pop()):
            yield selectors, text


def _defused(found: re.Match[str]) -> str:
    return "url()" if found[0].startswith("url") else " "


class Sheets:
    def __init__(self, html: str) -> None:
        self._steps: dict[_Step, int] = {}
        self._by_name: dict[str, list[tuple[_Step, int]]] = {}
        # By a selector's last step: its specificity, its place in the sheets, and what it declares.
        self._rules: dict[int, list[tuple[tuple[int, ...], Declared]]] = {}
        self._count = self._comparisons = 0
        left = _MAX_CHARACTERS
        for found in _SHEET.finditer(html) if re.search("(?i)<style", html) else ():
            media = re.search(r"""media=["']?([^"']*)""", (found[1] or "")[:500].lower())
            if found[2] and left > 0 and (not media or _holds(media[1])):
                self._read(_plain(found[2][:left].lower()))
                left -= len(found[2])

    def __bool__(self) -> bool:
        return bool(self._rules)

    def _read(self, sheet: str) -> None:
        for selectors, body in _rules(sheet):
            if any(declared := declarations(body)):
                for selector in selectors.split(","):
                    if selector.strip() and not _NOT_AT_REST.search(selector):
                        self._add(selector[:500], declared)

    def _add(self, selector: str, declared: Declared) -> None:
        selector = re.sub(
            r"""\[(class|id)~?=["']?([\w-]+)["']?\]""",
            lambda found: ("." if found[1] == "class" else "#") + found[2],
            selector.replace(":link", "").replace(":root", "html"),
        )
        words = selector.replace(">", " > ").split()
        if not all(word == ">" or _COMPOUND.fullmatch(word) for word in words):
            # It may apply. That hides nothing, but white text may now stand on a dark ground.
            if any(name.startswith("background") for group in declared for name in group):
                last = _COMPOUND.match(words[-1])
                self._add((last and last[0]) or "*", Declared({"background-image": "unknown"}, {}))
            return
        number, child = None, False
        for word in words:
            if word != ">":
                names = re.findall(r"[.#]?[\w-]+", word) or ["*"]
                step = _Step(frozenset(names), number, child)
                if step not in self._steps:
                    self._by_name.setdefault(names[-1], []).append((step, len(self._steps)))
                number = self._steps.setdefault(step, len(self._steps))
            child = word == ">"
        if number is not None:
            self._count += 1
            rank = (selector.count("#"), selector.count("."), sum(word[0].isalpha() for word in words))
            self._rules.setdefault(number, []).append(((*rank, self._count), declared))

    def match(
        self, parent: Matches, tag: str, attributes: Mapping[str, str]
    ) -> tuple[Matches, list[Declared]]:
        """What is declared for an element, the weakest first. Raises TooCostly."""
        names = {"*", tag}
        if "class" in attributes:
            names.update(f".{name}" for name in attributes["class"].lower().split())
        if "id" in attributes:
            names.add(f"#{attributes['id'].lower()}")
        candidates = [one for name in names for one in self._by_name.get(name, ())]
        own = frozenset(
            number
            for (needed, after, child), number in candidates
            if needed <= names and (after is None or after in (parent.own if child else parent.inherited))
        )
        rules = [rule for number in own for rule in self._rules.get(number, ())]
        inherited = parent.inherited if own <= parent.inherited else parent.inherited | own
        self._comparisons += len(candidates) + 3 * len(rules) + len(inherited) // 16
        if self._comparisons > _MAX_COMPARISONS:
            raise TooCostly
        return Matches(own, inherited), [declared for _, declared in sorted(rules)]
